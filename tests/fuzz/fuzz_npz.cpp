// Reads the input as a .npz archive: its directory, and every member.
#include "catalog_checks.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    hyperslab::fuzz::open_file("npz", std::as_bytes(std::span(data, size)));
    return 0;
}
