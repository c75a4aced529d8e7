// From stored bytes to cells: fetching what the global heap holds.
#pragma once

#include "format/hdf5/global_heap.hpp"
#include "format/stored_type.hpp"

namespace hyperslab::hdf5 {

/// In place, given cells whose bytes are the stored ones. Throws CorruptFileError.
void convert_stored(Metadata& metadata, GlobalHeap& heap, Cells& cells);

}  // namespace hyperslab::hdf5
