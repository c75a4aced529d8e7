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

class Decomposition {
   public:
    /// Throws std::invalid_argument for a layout that does not fit the region or the ranks, and
    /// std::out_of_range for a region outside the array.
    Decomposition(const BlockTable& table, Box region, int ranks, Layout layout);

    [[nodiscard]] const Box& region() const { return region_; }
    /// The number of parts along each axis.
    [[nodiscard]] Extents grid() const;
    [[nodiscard]] Placement placement(int rank) const;
    /// What fills a part and its halo: one segment, or several where the halo wraps around.
    [[nodiscard]] std::vector<Segment> segments(const Placement& placement) const;

   private:
    Box region_;
    Layout layout_;
    /// Per axis, the borders of the parts from the region's start to its end.
    std::vector<Extents> cuts_;
};

}  // namespace hyperslab
