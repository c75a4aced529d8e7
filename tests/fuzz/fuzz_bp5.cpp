// The input is a byte that delays the end of md.0, the u16 lengths of md.idx and mmd.0, those two
// files, and md.0.
#include "bp_dataset.hpp"
#include "system/cursor.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace hyperslab;
    if (size < 5) return 0;
    Cursor input(std::as_bytes(std::span(data, size)), "input");
    const std::size_t late_bytes = input.u8();
    const std::size_t index_bytes = input.u16();
    const std::size_t descriptor_bytes = input.u16();
    const BytesView index = input.take(std::min(index_bytes, input.remaining()));
    const BytesView descriptors = input.take(std::min(descriptor_bytes, input.remaining()));
    fuzz::open_folder(5, index, descriptors, input.take(input.remaining()), late_bytes);
    return 0;
}
