// Compares the LZF decoder with one that goes byte by byte. An input is the room for the output,
// as two bytes, and then the stream.
#include <cstdlib>
#include <optional>

#include "codec/lzf.hpp"

namespace {

using namespace hyperslab;

std::optional<Bytes> decode_slowly(std::span<const std::uint8_t> in, std::size_t room) {
    Bytes out;
    for (std::size_t at = 0; at < in.size() && out.size() <= room;) {
        const std::size_t control = in[at++];
        const std::size_t operands = control < 32 ? control + 1 : control < 224 ? 1 : 2;
        if (at + operands > in.size()) return std::nullopt;
        if (control < 32) {
            for (std::size_t i = 0; i < operands; ++i) out.push_back(std::byte{in[at + i]});
        } else {
            const std::size_t length = control / 32 + 2 + (operands == 2 ? in[at] : 0);
            const std::size_t distance = control % 32 * 256 + in[at + operands - 1] + 1;
            if (distance > out.size()) return std::nullopt;
            for (std::size_t i = 0; i < length; ++i) out.push_back(out[out.size() - distance]);
        }
        at += operands;
    }
    if (out.size() > room) return std::nullopt;
    return out;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size < 2) return -1;
    Bytes room(data[0] + data[1] % 64 * 256);
    const std::span stream(data + 2, size - 2);
    std::optional<Bytes> found;
    try {
        const BytesView decoded = codec::decode_lzf(std::as_bytes(stream), room);
        found.emplace(decoded.begin(), decoded.end());
    } catch (const CorruptFileError&) {
        found.reset();
    }
    if (found != decode_slowly(stream, room.size())) std::abort();
    return 0;
}
