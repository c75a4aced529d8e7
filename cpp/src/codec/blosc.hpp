// Chunks of Blosc 1 and 2.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// The stored size of the chunk at the front of `in`, by its header.
std::size_t blosc_stored_bytes(BytesView in);

/// The chunk at the front of `in`. Throws UnsupportedError if it needs one of Blosc's plugins.
BytesView decode_blosc(BytesView in, MutableBytesView room);
std::uint64_t blosc_limit(const Preview& stored);

struct BloscSettings {
    /// The library's numbers for both.
    std::uint8_t compressor = 0;
    std::uint8_t shuffle = 1;
    std::uint8_t level = 1;
    /// 0 leaves it to hyperslab.
    std::int32_t block_bytes = 0;

    bool operator==(const BloscSettings&) const = default;
};

/// The most that a chunk adds to its cells.
inline constexpr std::size_t blosc_overhead_bytes = 32;

/// Makes one chunk of less than 2 GiB, and returns its size.
std::size_t encode_blosc(BytesView in, MutableBytesView room, std::size_t cell_bytes,
                         const BloscSettings& settings);

}  // namespace hyperslab::codec
