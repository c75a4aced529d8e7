// HDF5's Blosc2 filter, which stores each chunk as a contiguous Blosc2 frame.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

BytesView decode_blosc_frame(BytesView in, MutableBytesView room);
std::uint64_t blosc_frame_limit(const Preview& stored);

}  // namespace hyperslab::codec
