// A frame is a MessagePack header with fields at fixed places, the chunks, and a last chunk that
// holds their offsets. The library's own reader would load the plugins that a header names, and
// builds two contexts for each frame.
#include "codec/blosc_frame.hpp"

#include <blosc2.h>

#include <array>
#include <optional>

#include "codec/blosc.hpp"
#include "system/buffer.hpp"
#include "system/cursor.hpp"

namespace hyperslab::codec {
namespace {

constexpr std::string_view name = "Blosc2";

Cursor fields(BytesView frame) { return {frame, "the Blosc2 frame", std::endian::big}; }

/// A MessagePack number, after the byte that gives its type.
template <class Number>
Number packed(Cursor& cursor) {
    cursor.skip(1);
    return cursor.read<Number>();
}

struct FrameHeader {
    std::size_t header_bytes = 0;
    std::uint64_t decoded_bytes = 0;
    std::uint64_t chunks_bytes = 0;
    std::size_t chunk_bytes = 0;

    explicit FrameHeader(BytesView frame) {
        Cursor cursor = fields(frame);
        cursor.skip(2);
        if (cursor.text(8) != std::string_view("b2frame\0", 8)) damaged(name, "it is no frame");
        header_bytes = packed<std::uint32_t>(cursor);
        cursor.seek(29);
        decoded_bytes = packed<std::uint64_t>(cursor);
        chunks_bytes = packed<std::uint64_t>(cursor);
        cursor.seek(57);
        chunk_bytes = packed<std::uint32_t>(cursor);
    }
};

/// The "b2nd" metalayer: the chunk is an array that was cut into tiles, each padded to full size.
struct Tiling {
    static constexpr std::size_t max_axes = 16;
    using Sizes = std::array<std::size_t, max_axes>;

    std::size_t ndim = 0;
    Sizes shape{};
    Sizes tile{};
    Sizes tiles{};
    /// In bytes: between the cells of a tile, and between tiles.
    Sizes cell_strides{};
    Sizes tile_strides{};
    std::uint64_t cell_bytes = 0;
    std::uint64_t array_bytes = 0;

    Tiling(Cursor cursor, std::uint64_t padded_bytes) {
        cursor = cursor.part(packed<std::uint32_t>(cursor));
        cursor.skip(2);  // the start of a list, and a version
        ndim = cursor.u8();
        if (ndim == 0 || ndim > max_axes) damaged(name, "its array has ", ndim, " axes");
        cursor.skip(1);
        for (std::size_t axis = 0; axis < ndim; ++axis) shape[axis] = packed<std::uint64_t>(cursor);
        cursor.skip(1);
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            if (packed<std::uint32_t>(cursor) != shape[axis]) several_chunks();
        }
        cursor.skip(1);
        std::uint64_t cells = 1;
        std::uint64_t padded_cells = 1;
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            tile[axis] = packed<std::uint32_t>(cursor);
            if (tile[axis] == 0 || shape[axis] == 0) damaged(name, "an axis has no cells");
            tiles[axis] = divide_up(shape[axis], tile[axis]);
            cells = times(cells, shape[axis]);
            padded_cells = times(padded_cells, tiles[axis] * tile[axis]);
        }
        // The writer's tiles are no larger than the array, so padding at most doubles an axis.
        if (padded_cells > times(cells, std::uint64_t{1} << ndim)) {
            damaged(name, "its tiles are larger than its array");
        }
        if (padded_bytes == 0 || padded_bytes % padded_cells != 0) {
            damaged(name, "its tiles do not add up to its size");
        }
        // The frame's own type size is 1 for cells over 255 bytes.
        cell_bytes = padded_bytes / padded_cells;
        array_bytes = cells * cell_bytes;

        std::size_t stride = cell_bytes;
        for (std::size_t axis = ndim; axis-- > 0; stride *= tile[axis]) cell_strides[axis] = stride;
        for (std::size_t axis = ndim; axis-- > 0; stride *= tiles[axis])
            tile_strides[axis] = stride;
    }

    [[noreturn]] static void several_chunks() {
        throw UnsupportedError("a Blosc2 frame of several chunks is not supported");
    }

    /// The tiles follow each other as the cells of the array do, with padding at most at the end.
    [[nodiscard]] bool in_array_order() const {
        std::size_t axis = 0;
        while (axis < ndim && tile[axis] == 1) ++axis;
        for (++axis; axis < ndim; ++axis) {
            if (tile[axis] != shape[axis]) return false;
        }
        return true;
    }

    /// Copies the cells from `axis` on to `out`, in the array's order, and returns their end.
    std::byte* untile(const std::byte* in, std::byte* out, std::size_t axis = 0) const {
        for (std::size_t start = 0; start < shape[axis]; start += tile[axis]) {
            const std::size_t count = std::min(tile[axis], shape[axis] - start);
            if (axis + 1 == ndim) {
                out = std::copy_n(in, count * cell_bytes, out);
            } else {
                for (std::size_t i = 0; i < count; ++i) {
                    out = untile(in + i * cell_strides[axis], out, axis + 1);
                }
            }
            in += tile_strides[axis];
        }
        return out;
    }
};

std::optional<Tiling> find_tiling(BytesView frame, const FrameHeader& header) {
    constexpr std::size_t metalayer_names = 91;
    Cursor cursor = fields(frame).part(header.header_bytes);
    cursor.seek(metalayer_names);
    for (auto count = packed<std::uint16_t>(cursor); count > 0; --count) {
        const std::string_view layer = cursor.text(cursor.u8() & 31);
        const auto offset = packed<std::uint32_t>(cursor);
        if (layer == "b2nd" || layer == "caterva") {
            cursor.seek(offset);
            return Tiling(cursor, header.decoded_bytes);
        }
    }
    return std::nullopt;
}

/// Fills `out` with the frame's only chunk.
void decode_chunk(BytesView frame, const FrameHeader& header, MutableBytesView out) {
    Cursor cursor = fields(frame);
    cursor.seek(header.header_bytes);
    const BytesView chunks = cursor.take(header.chunks_bytes);
    std::array<std::byte, 8> entry{};
    require_size(name, decode_blosc(cursor.take(cursor.remaining()), entry), entry.size());
    const std::uint64_t offset = Cursor(entry, name).u64();

    // A chunk of zeros is not stored: the top byte of its offset marks it.
    if (offset >> 56 == (0x80 | BLOSC2_SPECIAL_ZERO)) {
        std::ranges::fill(out, std::byte{});
        return;
    }
    if (offset >> 56 == (0x80 | BLOSC2_SPECIAL_NAN)) {
        throw UnsupportedError("a Blosc2 frame that stands for NaNs is not supported");
    }
    if (offset >= chunks.size()) damaged(name, "its chunk is missing");
    require_size(name, decode_blosc(chunks.subspan(offset), out), out.size());
}

}  // namespace

BytesView decode_blosc_frame(BytesView in, MutableBytesView room) {
    const FrameHeader header(in);
    if (header.decoded_bytes > header.chunk_bytes) Tiling::several_chunks();
    const std::optional<Tiling> tiling = find_tiling(in, header);
    const MutableBytesView out =
        claim(name, room, tiling ? tiling->array_bytes : header.decoded_bytes);
    if (!tiling || (tiling->in_array_order() && header.decoded_bytes == out.size())) {
        decode_chunk(in, header, out);
    } else {
        const Scratch tiled(header.decoded_bytes);
        decode_chunk(in, header, tiled.view());
        tiling->untile(tiled.data(), out.data());
    }
    return out;
}

std::uint64_t blosc_frame_limit(const Preview& stored) {
    const std::uint64_t stated =
        stored.head.empty() ? unbounded : FrameHeader(stored.head).decoded_bytes;
    return std::min<std::uint64_t>(stated, UINT32_MAX);  // HDF5's limit for a chunk
}

}  // namespace hyperslab::codec
