#include "codec/shuffle.hpp"

#include <blosc2.h>

#include "codec/lz4.hpp"
#include "codec/zstd.hpp"
#include "system/buffer.hpp"
#include "system/cursor.hpp"

namespace hyperslab::codec {
namespace {

/// The places of bitshuffle's parameters, after two for its version.
enum BitshuffleParameter : std::size_t { cell_size = 2, block_cells, compressor };
enum Compressor : std::uint64_t { none = 0, lz4 = 2, zstd = 3 };

/// Blosc's routines pick the CPU's vector instructions at run time, but limit these sizes.
bool suits_blosc(std::size_t cell_bytes, std::size_t size_bytes) {
    return cell_bytes <= BLOSC_MAX_TYPESIZE && size_bytes <= INT32_MAX;
}

/// `in` holds a multiple of 8 cells, as one row of bits for each bit of a cell.
void unshuffle_bits(BytesView in, std::byte* out, std::size_t cell_bytes) {
    if (suits_blosc(cell_bytes, in.size())) {
        if (blosc2_bitunshuffle(static_cast<std::int32_t>(cell_bytes),
                                static_cast<std::int32_t>(in.size()), in.data(), out) < 0) {
            throw std::bad_alloc();
        }
        return;
    }
    const std::size_t cells = in.size() / cell_bytes;
    for (std::size_t cell = 0; cell < cells; ++cell) {
        for (std::size_t byte = 0; byte < cell_bytes; ++byte) {
            std::byte value{};
            for (std::size_t bit = 0; bit < 8; ++bit) {
                const std::byte row = in[((byte * 8 + bit) * cells + cell) / 8];
                value |= (row >> (cell % 8) & std::byte{1}) << bit;
            }
            *out++ = value;
        }
    }
}

Cursor bitshuffle_fields(BytesView bytes) {
    return {bytes, "the bitshuffle data", std::endian::big};
}

}  // namespace

BytesView unshuffle(BytesView in, MutableBytesView room, std::uint64_t cell_bytes) {
    if (cell_bytes == 0) damaged("shuffled", "its cell size is 0");
    const std::size_t cells = in.size() / cell_bytes;
    if (cell_bytes == 1 || cells <= 1) return in;
    const MutableBytesView out = claim("shuffled", room, in.size());
    if (suits_blosc(cell_bytes, in.size())) {
        blosc2_unshuffle(static_cast<std::int32_t>(cell_bytes),
                         static_cast<std::int32_t>(in.size()), in.data(), out.data());
        return out;
    }
    std::byte* next = out.data();
    for (std::size_t cell = 0; cell < cells; ++cell) {
        for (std::size_t byte = 0; byte < cell_bytes; ++byte) *next++ = in[byte * cells + cell];
    }
    std::ranges::copy(in.subspan(cells * cell_bytes), next);
    return out;
}

BytesView shuffle(BytesView in, Buffer& room, std::uint64_t cell_bytes) {
    if (cell_bytes <= 1 || in.size() / cell_bytes <= 1) return in;
    const MutableBytesView out = room.room(in.size());
    if (suits_blosc(cell_bytes, in.size())) {
        blosc2_shuffle(static_cast<std::int32_t>(cell_bytes), static_cast<std::int32_t>(in.size()),
                       in.data(), out.data());
        return out;
    }
    const std::size_t cells = in.size() / cell_bytes;
    std::byte* next = out.data();
    for (std::size_t byte = 0; byte < cell_bytes; ++byte) {
        for (std::size_t cell = 0; cell < cells; ++cell) *next++ = in[cell * cell_bytes + byte];
    }
    std::ranges::copy(in.subspan(cells * cell_bytes), next);
    return out;
}

bool bitshuffle_compresses(const Filter& filter) { return parameter(filter, compressor) != none; }

BytesView decode_bitshuffle(const Filter& filter, BytesView in, MutableBytesView room) {
    const std::uint64_t method = parameter(filter, compressor);
    if (method != none && method != lz4 && method != zstd) {
        throw UnsupportedError(concat("bitshuffle's compressor ", method, " is not supported"));
    }
    const std::uint64_t cell_bytes = parameter(filter, cell_size);
    if (cell_bytes == 0) damaged("bitshuffle", "its cell size is 0");

    Cursor cursor = bitshuffle_fields(in);
    const MutableBytesView out =
        claim("bitshuffle", room, method == none ? in.size() : cursor.u64());
    std::uint64_t cells_per_block =
        method == none ? parameter(filter, block_cells) : cursor.u32() / cell_bytes;
    if (cells_per_block == 0) {
        cells_per_block = std::max<std::uint64_t>(8192 / cell_bytes / 8 * 8, 128);
    }
    if (cells_per_block % 8 != 0 || out.size() % cell_bytes != 0) {
        damaged("bitshuffle", "its sizes do not fit cells of ", cell_bytes, " bytes");
    }

    // The last cells, if fewer than 8, are stored as they are.
    const std::size_t shuffled_bytes = out.size() / cell_bytes / 8 * 8 * cell_bytes;
    const std::size_t block_bytes = std::min(times(cells_per_block, cell_bytes), shuffled_bytes);
    const Scratch scratch(method == none ? 0 : block_bytes);
    for (std::size_t done = 0; done < shuffled_bytes; done += block_bytes) {
        const std::size_t size = std::min(block_bytes, shuffled_bytes - done);
        BytesView bits = cursor.take(method == none ? size : cursor.u32());
        if (method != none) {
            const MutableBytesView block = scratch.view().first(size);
            if (method == lz4) {
                decode_lz4_block(bits, block);
            } else {
                require_size("bitshuffle", decode_zstd(bits, block), size);
            }
            bits = block;
        }
        unshuffle_bits(bits, out.data() + done, cell_bytes);
    }
    std::ranges::copy(cursor.take(out.size() - shuffled_bytes), out.data() + shuffled_bytes);
    return out;
}

std::uint64_t bitshuffle_limit(const Filter& filter, const Preview& stored) {
    const std::uint64_t method = parameter(filter, compressor);
    if (method == none) return stored.size_bytes;
    const std::uint64_t stated =
        stored.head.empty() ? unbounded : bitshuffle_fields(stored.head).u64();
    return std::min(stated,
                    times(stored.size_bytes, method == lz4 ? max_lz4_ratio : max_zstd_ratio));
}

}  // namespace hyperslab::codec
