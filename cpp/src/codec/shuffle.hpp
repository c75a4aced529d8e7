// Filters that group the bytes or bits of cells by significance.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// HDF5's shuffle filter. Bytes after the last whole cell stay where they are.
BytesView unshuffle(BytesView in, MutableBytesView room, std::uint64_t cell_bytes);
BytesView shuffle(BytesView in, Buffer& room, std::uint64_t cell_bytes);

/// HDF5's bitshuffle filter, alone or with LZ4 or zstd.
BytesView decode_bitshuffle(const Filter& filter, BytesView in, MutableBytesView room);
bool bitshuffle_compresses(const Filter& filter);
std::uint64_t bitshuffle_limit(const Filter& filter, const Preview& stored);

}  // namespace hyperslab::codec
