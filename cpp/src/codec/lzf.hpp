// LZF, the compressor that comes with h5py.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// Three bytes stand for a match of at most 264.
inline constexpr std::uint64_t max_lzf_ratio = 88;

BytesView decode_lzf(BytesView in, MutableBytesView room);
BytesView encode_lzf(BytesView in, Buffer& room);

}  // namespace hyperslab::codec
