// Conversions that several topics share. All need the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <string>
#include <string_view>

#include "bindings.hpp"
#include "geometry/copy.hpp"
#include "gil.hpp"
#include "hyperslab/options.hpp"
#include "index/block_table.hpp"

namespace hyperslab::bindings {

/// Python's `_core.Table`. pybind11 cannot hold pointers to const; nothing changes a table there.
using TableHandle = std::shared_ptr<BlockTable>;
inline TableHandle to_handle(const TablePtr& table) {
    return std::const_pointer_cast<BlockTable>(table);
}

/// Names and paths in files need not be UTF-8; stray bytes travel as lone surrogates.
py::str to_str(std::string_view name);
/// Text for people, which any terminal can print: stray bytes are escaped.
py::str to_message(std::string_view text);
/// From `str` or `bytes`.
std::string from_str(py::handle name);

inline py::bytes to_bytes(BytesView bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
BytesView view_of(const py::bytes& bytes);

py::tuple to_tuple(ExtentsView extents);
/// A `hyperslab.Box`.
py::object to_box(const Box& box);
Box from_box(py::handle box);

py::dtype to_dtype(const DataType& type);
/// From NumPy's description as a Python literal. Throws CorruptFileError unless it has this size.
py::dtype to_dtype(const std::string& descr, std::size_t size_bytes);
/// A function of `numpy.lib.format`.
py::object numpy_format(const char* function);
inline bool holds_objects(const py::dtype& dtype) {
    constexpr std::uint64_t holds_references = 1;
    return (dtype.flags() & holds_references) != 0;
}
/// Throws TypeError for a dtype that holds Python objects.
DataType from_dtype(const py::dtype& dtype);

py::array empty_array(const py::dtype& dtype, const Py_intptr_t* shape, int ndim);

/// Per axis, a `(start, count, step)` tuple or an int64 array of coordinates.
Selection to_selection(const py::sequence& axes);
/// Throws ValueError unless `array` is writable, has this shape, and has cells of this size.
ArrayView to_view(py::array& array, ExtentsView shape, std::size_t cell_bytes);
/// Throws ValueError unless `array` is aligned, in C order, and has so many cells of this size.
BytesView dense_cells(const py::array& array, Index cells, std::size_t cell_bytes);

/// Issues each as a `CoverageWarning`, attributed to the first caller outside hyperslab.
void warn(const Warnings& warnings);

}  // namespace hyperslab::bindings
