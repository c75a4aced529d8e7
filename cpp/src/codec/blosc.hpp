// Chunks of Blosc 1 and 2.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// The stored size of the chunk at the front of `in`, by its header.
std::size_t blosc_stored_bytes(BytesView in);

/// The chunk at the front of `in`. Throws UnsupportedError if it needs one of Blosc's plugins.
BytesView decode_blosc(BytesView in, MutableBytesView room);
std::uint64_t blosc_limit(const Preview& stored);

}  // namespace hyperslab::codec
