#include "codec/lz4.hpp"

#include <climits>
#include <cstring>

#include "codec/libraries.hpp"
#include "system/cursor.hpp"
#include "system/printer.hpp"

namespace hyperslab::codec {
namespace {

Cursor lz4_fields(BytesView bytes) { return {bytes, "the LZ4 data", std::endian::big}; }

}  // namespace

void decode_lz4_block(BytesView in, MutableBytesView out) {
    if (in.size() > INT_MAX || out.size() > INT_MAX) damaged("LZ4", "a block exceeds 2 GiB");
    const int done = LZ4_decompress_safe(in.data(), out.data(), static_cast<int>(in.size()),
                                         static_cast<int>(out.size()));
    if (done < 0) damaged("LZ4", "a block is invalid or too long");
    require_size("LZ4", out.first(done), out.size());
}

BytesView decode_hdf5_lz4(BytesView in, MutableBytesView room) {
    Cursor cursor = lz4_fields(in);
    const MutableBytesView out = claim("LZ4", room, cursor.u64());
    const std::size_t block_bytes = cursor.u32();
    if (block_bytes == 0 && !out.empty()) damaged("LZ4", "its block size is 0");
    for (std::size_t done = 0; done < out.size(); done += block_bytes) {
        const MutableBytesView block = out.subspan(done, std::min(block_bytes, out.size() - done));
        const BytesView stored = cursor.take(cursor.u32());
        if (stored.size() == block.size()) {
            std::memcpy(block.data(), stored.data(), block.size());
        } else {
            decode_lz4_block(stored, block);
        }
    }
    return out;
}

BytesView encode_hdf5_lz4(BytesView in, Buffer& room, std::uint64_t block_bytes) {
    constexpr std::uint64_t max_block_bytes = 1 << 30;
    if (block_bytes == 0 || block_bytes > max_block_bytes) block_bytes = max_block_bytes;
    Printer out(room.room(12 + in.size() + 4 * divide_up(in.size(), block_bytes)),
                std::endian::big);
    out.u64(in.size());
    out.u32(std::min<std::uint64_t>(block_bytes, in.size()));
    while (!in.empty()) {
        const BytesView block = in.first(std::min<std::uint64_t>(block_bytes, in.size()));
        Printer length(out.skip(4), std::endian::big);
        // A block of its own length counts as not compressed.
        const int size = static_cast<int>(block.size());
        const int done = LZ4_compress_default(block.data(), out.rest().data(), size, size - 1);
        if (done > 0) {
            out.skip(done);
        } else {
            out.bytes(block);
        }
        length.u32(done > 0 ? done : size);
        in = in.subspan(block.size());
    }
    return out.written();
}

std::uint64_t hdf5_lz4_limit(const Preview& stored) {
    const std::uint64_t stated = stored.head.empty() ? unbounded : lz4_fields(stored.head).u64();
    return std::min(stated, times(stored.size_bytes, max_lz4_ratio));
}

}  // namespace hyperslab::codec
