#include "codec/fletcher32.hpp"

#include <array>

#include "system/cursor.hpp"
#include "system/printer.hpp"

namespace hyperslab::codec {
namespace {

constexpr std::size_t lanes = 32;
/// A lane's sum of sums stays below 2^32 for this many words.
constexpr std::size_t max_rounds = 256;

/// Modulo 65535, but a positive multiple gives 65535.
std::uint64_t fold(std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; }

std::uint16_t word_at(const std::byte* at) {
    std::uint16_t word = 0;
    std::memcpy(&word, at, sizeof word);
    return std::endian::native == std::endian::big ? word : std::rotl(word, 8);
}

}  // namespace

std::uint32_t fletcher32(BytesView data) {
    std::uint64_t sum = 0;
    std::uint64_t sum_of_sums = 0;
    // Independent lanes let the compiler use vector instructions.
    while (const std::size_t rounds = std::min(data.size() / (2 * lanes), max_rounds)) {
        std::array<std::uint32_t, lanes> sums{};
        std::array<std::uint32_t, lanes> sums_of_sums{};
        for (std::size_t round = 0; round < rounds; ++round) {
            for (std::size_t lane = 0; lane < lanes; ++lane) {
                sums[lane] += word_at(data.data() + 2 * (round * lanes + lane));
                sums_of_sums[lane] += sums[lane];
            }
        }
        sum_of_sums += sum * rounds * lanes;
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            sum += sums[lane];
            sum_of_sums += lanes * sums_of_sums[lane] - lane * sums[lane];
        }
        sum = fold(sum);
        sum_of_sums = fold(sum_of_sums);
        data = data.subspan(2 * lanes * rounds);
    }
    for (std::size_t i = 0; i < data.size(); i += 2) {
        sum += i + 1 < data.size() ? word_at(&data[i]) : std::to_integer<unsigned>(data[i]) << 8;
        sum_of_sums += sum;
    }
    return fold(sum_of_sums) << 16 | fold(sum);
}

BytesView strip_fletcher32(BytesView in) {
    if (in.size() < fletcher32_bytes) {
        throw CorruptFileError("the data is too short to hold its Fletcher-32 checksum");
    }
    const BytesView data = in.first(in.size() - fletcher32_bytes);
    const std::uint32_t stored = Cursor(in.last(fletcher32_bytes), "the checksum").u32();
    const std::uint32_t found = fletcher32(data);
    // Before release 1.6.3, HDF5 summed little-endian words on little-endian machines.
    const std::uint32_t found_swapped = (found & 0x00FF00FF) << 8 | (found & 0xFF00FF00) >> 8;
    if (stored != found && stored != found_swapped) {
        throw CorruptFileError("the data is damaged: its Fletcher-32 checksum does not match");
    }
    return data;
}

BytesView append_fletcher32(BytesView in, Buffer& room) {
    Printer out(room.room(in.size() + fletcher32_bytes), std::endian::little);
    out.bytes(in);
    out.u32(fletcher32(in));
    return out.written();
}

}  // namespace hyperslab::codec
