// The header of a chunk of Blosc 1 or 2.
#pragma once

#include <blosc2.h>

#include <vector>

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// Where one compressed block lies in its chunk.
struct BloscBlock {
    std::size_t offset;
    std::size_t size_bytes;
};

/// Functions that take the chunk again need at least `size_bytes()` of it.
struct BloscHeader {
    unsigned version = 0;
    unsigned flags = 0;
    std::size_t type_bytes = 0;
    std::size_t decoded_bytes = 0;
    std::size_t block_bytes = 0;
    std::size_t stored_bytes = 0;

    explicit BloscHeader(BytesView chunk);

    /// Blosc 2 marks its longer header with both kinds of shuffle.
    [[nodiscard]] bool extended() const {
        return (flags & BLOSC_DOSHUFFLE) != 0 && (flags & BLOSC_DOBITSHUFFLE) != 0;
    }
    [[nodiscard]] std::size_t size_bytes() const {
        return extended() ? BLOSC_EXTENDED_HEADER_LENGTH : BLOSC_MIN_HEADER_LENGTH;
    }
    [[nodiscard]] bool uncompressed() const { return (flags & BLOSC_MEMCPYED) != 0; }
    /// A special chunk repeats one value, and has no list of blocks.
    [[nodiscard]] bool special(BytesView chunk) const;
    /// With the delta filter, every block depends on the first.
    [[nodiscard]] bool has_delta(BytesView chunk) const;
    /// Given an unknown codec or filter, the library would start Python to look for a plugin.
    void require_built_in(BytesView chunk) const;

    /// The size of the list that follows the header, unless the chunk is special or uncompressed.
    [[nodiscard]] std::size_t list_bytes() const;
    [[nodiscard]] std::vector<BloscBlock> blocks(BytesView list) const;
};

}  // namespace hyperslab::codec
