// A stream is a series of items. The top three bits of an item's first byte say which:
//   000LLLLL                    L + 1 literal bytes follow
//   LLLDDDDD DDDDDDDD           repeat L + 2 bytes from D + 1 bytes back
//   111DDDDD LLLLLLLL DDDDDDDD  the same with L + 9 bytes
#include "codec/lzf.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "system/printer.hpp"

namespace hyperslab::codec {
namespace {

constexpr std::size_t max_literal_bytes = 32;
/// Copies of a fixed size are single instructions, so matches go by words where there is room.
constexpr std::size_t word_bytes = 16;

/// Repeats the `distance` bytes before `out`. May write up to `word_bytes` past `length`.
void repeat_by_words(std::byte* out, std::size_t distance, std::size_t length) {
    const std::byte* from = out - distance;
    const std::byte* const end = out + length;
    if (distance == 1) {
        const int value = std::to_integer<int>(*from);
        for (; out < end; out += word_bytes) std::memset(out, value, word_bytes);
        return;
    }
    // Each copy of a short pattern doubles it, until a whole word lies behind.
    for (; distance < word_bytes && out < end; distance *= 2) {
        std::memmove(out, from, word_bytes);
        out += distance;
    }
    for (; out < end; out += word_bytes, from += word_bytes) std::memcpy(out, from, word_bytes);
}

void put_literals(Printer& out, BytesView literals) {
    while (!literals.empty()) {
        const std::size_t length = std::min(literals.size(), max_literal_bytes);
        out.u8(length - 1);
        out.bytes(literals.first(length));
        literals = literals.subspan(length);
    }
}

}  // namespace

BytesView decode_lzf(BytesView stored, MutableBytesView room) {
    const std::byte* in = stored.data();
    const std::byte* const in_end = in + stored.size();
    std::byte* out = room.data();
    std::byte* const out_end = out + room.size();
    const auto next = [&in] { return std::to_integer<std::size_t>(*in++); };

    while (in < in_end) {
        const std::size_t control = next();
        const std::size_t in_left = in_end - in;
        const std::size_t out_left = out_end - out;
        std::size_t length = control >> 5;
        if (length == 0) {
            length = control + 1;
            if (std::min(in_left, out_left) >= max_literal_bytes) [[likely]] {
                std::memcpy(out, in, max_literal_bytes);
            } else {
                if (length > in_left) damaged("LZF", "the stream is cut short");
                if (length > out_left) too_long("LZF", room.size());
                std::memcpy(out, in, length);
            }
            in += length;
        } else {
            if (in_left < (length == 7 ? 2 : 1)) damaged("LZF", "the stream is cut short");
            if (length == 7) length += next();
            length += 2;
            const std::size_t distance = ((control & 31) << 8) + next() + 1;
            if (distance > room.size() - out_left) damaged("LZF", "a match precedes the start");
            if (length + word_bytes <= out_left) [[likely]] {
                repeat_by_words(out, distance, length);
            } else {
                if (length > out_left) too_long("LZF", room.size());
                const std::byte* from = out - distance;
                for (std::size_t i = 0; i < length; ++i) out[i] = from[i];
            }
        }
        out += length;
    }
    return {room.data(), out};
}

BytesView encode_lzf(BytesView in, Buffer& room) {
    constexpr std::size_t min_match_bytes = 3;
    constexpr std::size_t max_match_bytes = 264;
    constexpr std::size_t max_distance = 8192;
    constexpr int hash_bits = 14;
    // The low bits of the place where each hash was last seen.
    std::array<std::uint16_t, 1 << hash_bits> seen{};
    Printer out(room.room(in.size() + in.size() / max_literal_bytes + 1));
    const auto triple_at = [in](std::size_t place) {
        std::uint32_t word = 0;
        std::memcpy(&word, &in[place], sizeof word);
        return std::endian::native == std::endian::little ? word << 8 : word >> 8;
    };
    const auto slot_of = [&seen](std::uint32_t triple) -> std::uint16_t& {
        return seen[triple * 2654435761U >> (32 - hash_bits)];
    };
    std::size_t done = 0;
    for (std::size_t at = 0; at + sizeof(std::uint32_t) <= in.size();) {
        const std::uint32_t triple = triple_at(at);
        const std::uint16_t last = std::exchange(slot_of(triple), static_cast<std::uint16_t>(at));
        const std::size_t distance = static_cast<std::uint16_t>(at - last);
        if (distance == 0 || distance > max_distance || triple_at(at - distance) != triple) {
            at += 1 + (at - done) / 256;  // Noise is passed over ever faster.
            continue;
        }
        const std::size_t longest = std::min(max_match_bytes, in.size() - at);
        std::size_t length = min_match_bytes;
        while (length < longest && in[at + length] == in[at + length - distance]) ++length;
        put_literals(out, in.subspan(done, at - done));
        out.u8(std::min<std::size_t>(length - 2, 7) << 5 | (distance - 1) >> 8);
        if (length >= 9) out.u8(length - 9);
        out.u8(distance - 1);
        done = at += length;
        if (at + min_match_bytes <= in.size()) slot_of(triple_at(at - 1)) = at - 1;
    }
    put_literals(out, in.subspan(done));
    return out.written();
}

}  // namespace hyperslab::codec
