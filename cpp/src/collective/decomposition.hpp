// A region cut into one box per rank. This does no I/O and no communication: every rank works out
// the same cuts, in time that grows with the number of blocks plus the number of ranks.
#pragma once

#include <vector>

#include "hyperslab/layout.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Selected cells, and where the first of them goes in a larger result.
struct Segment {
    Selection selection;
    Extents offset;
};

/// The region may have strides. Halos and the counts of boxes are then in picks.
class Decomposition {
   public:
    /// Throws std::invalid_argument for a layout that does not fit the region or the ranks, and
    /// std::out_of_range for a region outside the array.
    Decomposition(const BlockTable& table, Selection region, int ranks, Layout layout);

    [[nodiscard]] const Selection& region() const { return region_; }
    /// The number of parts along each axis.
    [[nodiscard]] Extents grid() const;
    /// A rank's part, in selection space.
    [[nodiscard]] Box picks_of(int rank) const;
    /// Any box of selection space with its halo.
    [[nodiscard]] Placement placement(const Box& picks) const;
    /// What fills such a box and its halo: one segment, or several where the halo wraps around.
    [[nodiscard]] std::vector<Segment> segments(const Box& picks) const;

   private:
    Selection region_;
    Layout layout_;
    /// Per axis, the borders of the parts in selection space.
    std::vector<Extents> cuts_;
};

}  // namespace hyperslab
