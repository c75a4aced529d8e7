#pragma once

#include <algorithm>
#include <cstddef>

#include "geometry/pick_view.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Where the picks of a selection lie among the decoded bytes of one block. No I/O.
class BlockCells {
   public:
    BlockCells(const BlockTable& table, std::size_t block, const Selection& selection);

    /// The axis that varies `depth`-th slowest.
    [[nodiscard]] std::size_t axis(std::size_t depth) const {
        return column_major_ ? box_.ndim() - 1 - depth : depth;
    }
    /// Where the first cell of a non-empty box of picks starts.
    [[nodiscard]] Index first_byte(BoxView picks) const;
    /// From the start of its first cell to the end of its last.
    [[nodiscard]] Index span_bytes(BoxView picks) const;
    /// The picks, given the memory of their first cell.
    [[nodiscard]] PickView view(std::byte* first_cell, BoxView picks) const {
        return PickView::of_block(first_cell, selection_, picks, {strides_, box_.ndim()},
                                  static_cast<std::size_t>(cell_bytes_));
    }
    /// The memory in `target` that the picks' span can be read or decoded into as it is, or null.
    [[nodiscard]] std::byte* direct(const PickView& target, BoxView picks) const;

    /// Calls `request(window)` for boxes that together are `picks`, each worth one request: none
    /// spans an unpicked stretch above `skip_bytes`, or more than `max_bytes` unless it is one
    /// cell.
    template <class Request>
    void for_each_window(BoxView picks, Index skip_bytes, Index max_bytes,
                         const Request& request) const {
        // The axes from `depth` on fit in one window. Picks on the axis before are grouped.
        std::size_t depth = picks.ndim();
        Index inner_bytes = cell_bytes_;
        for (; depth > 0; --depth) {
            const std::size_t a = axis(depth - 1);
            if (group_end(a, picks.lo(a), picks.hi(a), inner_bytes, skip_bytes, max_bytes) <
                picks.hi(a)) {
                break;
            }
            inner_bytes += distance_bytes(a, picks.lo(a), picks.hi(a) - 1);
        }
        if (depth == 0) {
            request(picks);
            return;
        }

        const std::size_t grouped = axis(--depth);
        Corners window(picks);
        for (std::size_t outer = 0; outer < depth; ++outer) {
            window.hi(axis(outer)) = picks.lo(axis(outer)) + 1;
        }
        do {
            for (Index first = picks.lo(grouped); first < picks.hi(grouped);) {
                window.lo(grouped) = first;
                first = window.hi(grouped) = group_end(grouped, first, picks.hi(grouped),
                                                       inner_bytes, skip_bytes, max_bytes);
                request(window.view());
            }
        } while (advance(window, picks, depth));
    }

   private:
    [[nodiscard]] Index distance_bytes(std::size_t axis, Index from_pick, Index to_pick) const {
        const AxisSelection& picked = selection_.axes[axis];
        return (picked.coordinate(to_pick) - picked.coordinate(from_pick)) * strides_[axis];
    }
    /// Where the window that starts at pick `first` ends, if each pick spans `inner_bytes`.
    [[nodiscard]] Index group_end(std::size_t axis, Index first, Index last, Index inner_bytes,
                                  Index skip_bytes, Index max_bytes) const;
    /// Moves to the next combination of picks on the `depth` slowest axes, if there is one.
    bool advance(Corners& window, BoxView picks, std::size_t depth) const;

    const Selection& selection_;
    BoxView box_;
    bool column_major_;
    Index cell_bytes_;
    Index strides_[max_ndim];
};

}  // namespace hyperslab
