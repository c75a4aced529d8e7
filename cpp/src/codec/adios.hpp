// The framing that ADIOS2 puts around its operators' output. The table of codecs lists the
// parameters.
#pragma once

#include <optional>

#include "codec/zfp.hpp"

namespace hyperslab::codec {

namespace adios {

/// The first byte of a payload.
enum Operator : std::uint8_t { blosc = 0, bzip2 = 1, zfp = 7, null = 127 };
/// Its second byte.
inline constexpr unsigned known_layout = 1;

std::optional<ZfpMode::Kind> zfp_mode_named(std::string_view key);
/// zfp knows no complex numbers, so their parts lengthen the last extent. Returns zfp's type.
DataType as_zfp_field(const DataType& type, std::vector<std::uint64_t>& extents);

}  // namespace adios

/// From 2.8 on: an operator number, a layout version, and that operator's header.
BytesView decode_adios_operator(const Filter& filter, const BlockLayout& block, BytesView in,
                                MutableBytesView room);
std::uint64_t adios_operator_limit(const Filter& filter, const Preview& stored);
std::string adios_operator_name(const Filter& filter, BytesView head);

BytesView decode_adios_old_blosc(BytesView in, MutableBytesView room);
std::uint64_t adios_old_blosc_limit(const Preview& stored);

/// Chunks that follow each other from `offset` on. Where there are none, the cells do.
struct BloscChunks {
    std::size_t offset;
    std::uint32_t count;
};
/// For `adios_operator` and `adios_old_blosc`. Empty unless the payload that starts with `head` is
/// Blosc's, and states no other size than `decoded_bytes`.
std::optional<BloscChunks> find_adios_blosc_chunks(const Filter& filter, BytesView head,
                                                   std::uint64_t decoded_bytes);

BytesView decode_adios_old_zfp(const Filter& filter, const BlockLayout& block, BytesView in,
                               MutableBytesView room);

}  // namespace hyperslab::codec
