// Walks a whole HDF5 file: every link, attribute and table, and some cells of each dataset.
#include "catalog_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    hyperslab::fuzz::open_file("hdf5", std::as_bytes(std::span(data, size)));
    return 0;
}
