#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// Each byte of a match's length stands for at most 255.
inline constexpr std::uint64_t max_lz4_ratio = 255;

/// One bare LZ4 block, which must fill `out`.
void decode_lz4_block(BytesView in, MutableBytesView out);

/// HDF5's LZ4 filter: the decoded size, the block size, then each block after its stored size.
BytesView decode_hdf5_lz4(BytesView in, MutableBytesView room);
/// `block_bytes` may be 0.
BytesView encode_hdf5_lz4(BytesView in, Buffer& room, std::uint64_t block_bytes);
std::uint64_t hdf5_lz4_limit(const Preview& stored);

}  // namespace hyperslab::codec
