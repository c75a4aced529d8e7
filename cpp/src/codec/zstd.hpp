#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// A block of 4 bytes repeats one byte at most 128 Ki times.
inline constexpr std::uint64_t max_zstd_ratio = 32768;

BytesView decode_zstd(BytesView in, MutableBytesView room);
/// `level` is a signed number of 32 bits, as HDF5 stores it. 0 is the default.
BytesView encode_zstd(BytesView in, Buffer& room, std::uint64_t level);
/// The most that one frame can decode to.
std::uint64_t zstd_limit(const Preview& stored);

}  // namespace hyperslab::codec
