// Stored types and their cells in NumPy, as h5py gives them. All need the GIL.
#pragma once

#include "convert.hpp"
#include "format/stored_type.hpp"

namespace hyperslab::bindings {

/// It must not be declined.
py::dtype to_dtype(const StoredTypePtr& type);
/// An array of `shape`, and of the axes of an array type. If `decodes`, strings are `str` instead
/// of `bytes`, except within records and sequences.
py::array to_array(const Cells& cells, ExtentsView shape, bool decodes);

}  // namespace hyperslab::bindings
