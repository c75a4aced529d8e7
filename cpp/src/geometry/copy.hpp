// Moving cells between strided arrays. Only the size of a cell matters here, never its type.
#pragma once

#include <cstddef>
#include <span>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// Borrowed memory seen as an array. Strides are in bytes and may be negative.
struct ArrayView {
    std::byte* data = nullptr;
    Extents strides;

    /// `data` as a dense array in C order.
    static ArrayView dense(void* data, ExtentsView shape, std::size_t cell_bytes);
    /// The part that starts at this cell.
    [[nodiscard]] ArrayView from(ExtentsView start) const;
};

/// Where the i-th cell along one axis lies, in bytes from a base.
struct Stepping {
    Index stride;
    /// If not null, cell i is `places[i] - origin` strides from the base instead of i.
    const Index* places;
    Index origin = 0;

    [[nodiscard]] Index offset(Index i) const {
        return (places != nullptr ? places[i] - origin : i) * stride;
    }
};

/// One axis of a copy. The last axis is the innermost loop.
struct CopyAxis {
    Index count;
    Stepping from;
    Stepping to;
};
using CopyAxes = std::span<const CopyAxis>;

/// The two arrays must not overlap. Zero `from` strides repeat a cell, which fills.
void copy_cells(const std::byte* from, std::byte* to, CopyAxes axes, std::size_t cell_bytes);
/// Whether the two arrays agree in the bytes of every cell.
bool equal_cells(const std::byte* from, const std::byte* to, CopyAxes axes, std::size_t cell_bytes);
/// Reverses the bytes of each run of `unit_bytes`.
void swap_bytes(MutableBytesView data, std::size_t unit_bytes);

}  // namespace hyperslab
