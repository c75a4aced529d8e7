#include "read/block_cells.hpp"

namespace hyperslab {

BlockCells::BlockCells(const BlockTable& table, std::size_t block, const Selection& selection)
    : selection_(selection),
      box_(table.boxes[block]),
      column_major_(table.column_major),
      cell_bytes_(static_cast<Index>(table.type.size_bytes)) {
    Index stride = cell_bytes_;
    for (std::size_t depth = box_.ndim(); depth-- > 0;) {
        strides_[axis(depth)] = stride;
        stride *= box_.count(axis(depth));
    }
}

Index BlockCells::first_byte(BoxView picks) const {
    Index offset = 0;
    for (std::size_t a = 0; a < box_.ndim(); ++a) {
        offset += (selection_.axes[a].coordinate(picks.lo(a)) - box_.lo(a)) * strides_[a];
    }
    return offset;
}

Index BlockCells::span_bytes(BoxView picks) const {
    Index span = cell_bytes_;
    for (std::size_t a = 0; a < box_.ndim(); ++a) {
        span += distance_bytes(a, picks.lo(a), picks.hi(a) - 1);
    }
    return span;
}

std::byte* BlockCells::direct(const PickView& target, BoxView picks) const {
    Index run_bytes = cell_bytes_;
    for (std::size_t depth = box_.ndim(); depth-- > 0;) {
        const std::size_t a = axis(depth);
        if (picks.count(a) == 1) continue;
        if (!selection_.axes[a].dense() || strides_[a] != run_bytes) return nullptr;
        run_bytes *= picks.count(a);
    }
    return target.run(picks, column_major_);
}

Index BlockCells::group_end(std::size_t axis, Index first, Index last, Index inner_bytes,
                            Index skip_bytes, Index max_bytes) const {
    Index end = first + 1;
    if (end == last) return end;
    if (selection_.axes[axis].coordinates() == nullptr) {
        const Index pitch = distance_bytes(axis, first, end);
        if (pitch - inner_bytes > skip_bytes || inner_bytes >= max_bytes) return end;
        return end + std::min(last - end, (max_bytes - inner_bytes) / pitch);
    }
    while (end < last && distance_bytes(axis, end - 1, end) - inner_bytes <= skip_bytes &&
           distance_bytes(axis, first, end) + inner_bytes <= max_bytes) {
        ++end;
    }
    return end;
}

bool BlockCells::advance(Corners& window, BoxView picks, std::size_t depth) const {
    while (depth-- > 0) {
        const std::size_t a = axis(depth);
        const bool more = window.hi(a) < picks.hi(a);
        window.lo(a) = more ? window.hi(a) : picks.lo(a);
        window.hi(a) = window.lo(a) + 1;
        if (more) return true;
    }
    return false;
}

}  // namespace hyperslab
