#include "format/hdf5/checksum.hpp"

#include <array>

#include "system/cursor.hpp"

namespace hyperslab::hdf5 {

std::uint32_t checksum(BytesView bytes) {
    constexpr std::size_t round_bytes = 12;
    std::uint32_t a = 0xdeadbeef + static_cast<std::uint32_t>(bytes.size());
    std::uint32_t b = a;
    std::uint32_t c = a;
    const auto absorb = [&](BytesView round) {
        Cursor words(round.first(round_bytes), "");
        a += words.u32();
        b += words.u32();
        c += words.u32();
    };
    const auto stir = [](std::uint32_t& x, std::uint32_t y, std::uint32_t& z, int bits) {
        x = (x - z) ^ std::rotl(z, bits);
        z += y;
    };
    const auto settle = [](std::uint32_t& x, std::uint32_t y, int bits) {
        x = (x ^ y) - std::rotl(y, bits);
    };

    if (bytes.empty()) return c;
    for (; bytes.size() > round_bytes; bytes = bytes.subspan(round_bytes)) {
        absorb(bytes);
        stir(a, b, c, 4);
        stir(b, c, a, 6);
        stir(c, a, b, 8);
        stir(a, b, c, 16);
        stir(b, c, a, 19);
        stir(c, a, b, 4);
    }
    std::array<std::byte, round_bytes> last{};
    std::ranges::copy(bytes, last.begin());
    absorb(last);
    settle(c, b, 14);
    settle(a, c, 11);
    settle(b, a, 25);
    settle(c, b, 16);
    settle(a, c, 4);
    settle(b, a, 14);
    settle(c, b, 24);
    return c;
}

}  // namespace hyperslab::hdf5
