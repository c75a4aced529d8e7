#include "codec/zfp.hpp"

#include <array>
#include <cstdlib>
#include <cstring>

#include "codec/libraries.hpp"
#include "system/buffer.hpp"

namespace hyperslab::codec {
namespace {

using Stream = Owned<zfp_stream, zfp_stream_close>;
using Bits = Owned<bitstream, stream_close>;

constexpr std::size_t stream_word_bytes = 8;

std::size_t number_bytes(zfp_type type) {
    return type == zfp_type_int32 || type == zfp_type_float ? 4 : 8;
}

zfp_type to_zfp_type(const DataType& type) {
    const bool real = type.kind == DataType::Kind::real;
    if (real || type.kind == DataType::Kind::signed_integer) {
        if (type.size_bytes == 4) return real ? zfp_type_float : zfp_type_int32;
        if (type.size_bytes == 8) return real ? zfp_type_double : zfp_type_int64;
    }
    throw UnsupportedError("ZFP is supported only for signed numbers of 4 or 8 bytes");
}

zfp_field field_of(const DataType& type, std::span<const std::uint64_t> extents) {
    zfp_field field{};
    field.type = to_zfp_type(type);
    std::ranges::copy(extents, field.extents);
    return field;
}

Stream stream_for(const ZfpMode& mode, zfp_type type, std::size_t ndim) {
    Stream stream(allocated(zfp_stream_open(nullptr)));
    switch (mode.kind) {
        case ZfpMode::Kind::accuracy:
            zfp_stream_set_accuracy(stream.get(), mode.value);
            break;
        case ZfpMode::Kind::precision:
            zfp_stream_set_precision(stream.get(), static_cast<unsigned>(mode.value));
            break;
        case ZfpMode::Kind::rate:
            zfp_stream_set_rate(stream.get(), mode.value, type, ndim, 0);
            break;
    }
    return stream;
}

/// zfp never looks where its input ends. So it gets a copy, followed by as many zeros as the
/// longest stream for this field would have; pages that it does not reach cost nothing.
BytesView decompress(zfp_stream* stream, zfp_field field, BytesView in, MutableBytesView room) {
    const std::size_t cell_bytes = number_bytes(field.type);
    std::uint64_t size_bytes = cell_bytes;
    std::uint64_t blocks = 1;
    std::uint64_t block_cells = 1;
    for (const std::size_t extent : field.extents) {
        if (extent == 0) break;
        size_bytes = times(size_bytes, extent);
        blocks = times(blocks, divide_up(extent, 4));
        block_cells *= 4;
    }
    const MutableBytesView out = claim("ZFP", room, size_bytes);

    unsigned min_bits = 0;
    zfp_stream_params(stream, &min_bits, nullptr, nullptr, nullptr);
    if (times(blocks, std::max(min_bits, 1U)) > in.size() * 8) {
        damaged("ZFP", "the stream is cut short");
    }
    // A block has a header, every bit of its cells, and a group test for each cell and bit plane.
    const std::uint64_t max_bits = 32 + block_cells * (cell_bytes * 8 + 1) + cell_bytes * 8;
    const std::uint64_t longest = times(blocks, std::max<std::uint64_t>(max_bits, min_bits)) / 8;
    const std::size_t padded_bytes =
        std::max<std::uint64_t>(longest, in.size()) + 2 * stream_word_bytes;
    const Owned<void, std::free> padded(allocated(std::calloc(padded_bytes, 1)));
    std::memcpy(padded.get(), in.data(), in.size());
    const Bits bits(allocated(stream_open(padded.get(), padded_bytes)));
    zfp_stream_set_bit_stream(stream, bits.get());

    const bool aligned = reinterpret_cast<std::uintptr_t>(out.data()) % cell_bytes == 0;
    const Scratch scratch(aligned ? 0 : out.size());
    field.data = aligned ? out.data() : scratch.data();
    const std::size_t used_bytes = zfp_decompress(stream, &field);
    // With no checksum, the length is the only sign of damage. Writers pad to 1 or 8 bytes.
    if (used_bytes != divide_up(in.size(), stream_word_bytes) * stream_word_bytes) {
        damaged("ZFP", "its cells take ", used_bytes, " bytes, but it has ", in.size());
    }
    if (!aligned) std::memcpy(out.data(), scratch.data(), out.size());
    return out;
}

}  // namespace

BytesView decode_zfp(BytesView in, MutableBytesView room, const DataType& type,
                     std::span<const std::uint64_t> extents, const ZfpMode& mode) {
    if (extents.empty() || extents.size() > max_zfp_axes) {
        throw UnsupportedError(concat("ZFP with ", extents.size(), " axes is not supported"));
    }
    if (std::ranges::count(extents, 0) > 0) return {};
    if (!mode.is_valid()) damaged("ZFP", "its rate or precision is ", mode.value);
    const zfp_field field = field_of(type, extents);
    return decompress(stream_for(mode, field.type, extents.size()).get(), field, in, room);
}

BytesView encode_zfp(BytesView in, Buffer& room, const DataType& type,
                     std::span<const std::uint64_t> extents, const ZfpMode& mode) {
    zfp_field field = field_of(type, extents);
    field.data = const_cast<std::byte*>(in.data());
    const Stream stream = stream_for(mode, field.type, extents.size());
    const MutableBytesView out = room.room(zfp_stream_maximum_size(stream.get(), &field));
    const Bits bits(allocated(stream_open(out.data(), out.size())));
    zfp_stream_set_bit_stream(stream.get(), bits.get());
    return out.first(zfp_compress(stream.get(), &field));
}

BytesView decode_hdf5_zfp(const Filter& filter, const DataType& type, BytesView in,
                          MutableBytesView room) {
    if (type.swapped) throw UnsupportedError("ZFP from a big-endian machine is not supported");
    std::array<std::uint64_t, 4> header{};  // at most 148 bits
    for (std::size_t word = 0; word < 3; ++word) {
        header[word] = parameter(filter, 2 * word + 1) | parameter(filter, 2 * word + 2) << 32;
    }
    const Bits bits(allocated(stream_open(header.data(), sizeof header)));
    const Stream stream(allocated(zfp_stream_open(bits.get())));
    zfp_field field{};
    constexpr unsigned magic_field_and_mode = 7;
    if (zfp_read_header(stream.get(), &field, magic_field_and_mode) == 0) {
        throw UnsupportedError("the ZFP filter's parameters are of an unknown version, or damaged");
    }
    return decompress(stream.get(), field, in, room);
}

}  // namespace hyperslab::codec
