// Cells become stored bytes, on all threads and for any format.
#pragma once

#include <array>
#include <functional>

#include "codec/codec.hpp"

namespace hyperslab {

/// All of it is borrowed.
struct BlockToEncode {
    DataType type;
    const std::byte* cells = nullptr;
    ExtentsView count;
    /// In bytes. Empty if the cells are dense.
    ExtentsView strides{};
    /// Null stores them as they are.
    const Encoder* encoder = nullptr;
    bool wants_extremes = false;
};

struct EncodedBlock {
    BytesView stored;
    /// The lowest and the highest cell, back to back. NaNs count only if there is nothing else.
    /// Zeros for an empty block, and for cells that are no real numbers. Half floats count by their
    /// bits.
    std::array<std::byte, 2 * sizeof(long double)> extremes;
};

/// Copies the cells of a block, which has strides, into dense `room`.
void copy_dense(const BlockToEncode& block, std::byte* room, int threads);

/// Calls `store` for each block in order, one at a time and on any thread.
void encode_blocks(std::span<const BlockToEncode> blocks, int threads,
                   const std::function<void(std::size_t, const EncodedBlock&)>& store);

}  // namespace hyperslab
