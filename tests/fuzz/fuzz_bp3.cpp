// The input is a BP3 file.
#include "bp_dataset.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace hyperslab;
    const bp::Metadata metadata{3, {}, fuzz::in_memory(std::as_bytes(std::span(data, size))), {}};
    fuzz::open_dataset(metadata, size % 4 == 0 ? &metadata : nullptr);
    return 0;
}
