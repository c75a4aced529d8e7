// The coverage of a selection by a table's blocks.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "geometry/copy.hpp"
#include "geometry/partition.hpp"
#include "hyperslab/coverage.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Boxes here are in selection space.
struct Coverage::State {
    /// Throws std::out_of_range if the selection does not fit the table's shape.
    State(TablePtr table, Selection selection);

    TablePtr table;
    Selection selection;
    /// The blocks that hold a selected cell, in rising order, and the cells that each holds.
    std::vector<std::uint32_t> blocks;
    BoxList boxes;
    /// The places in `blocks` of those that share a selected cell with another, in rising order.
    std::vector<std::uint32_t> overlapping;
    Index selected_cells = 0;
    Index missing_cells = 0;
    Index overlap_cells = 0;

    /// The boxes of the overlapping blocks, in the same order.
    [[nodiscard]] BoxList overlapping_boxes() const;
};

/// Reads nothing. Throws as `Coverage::State` does.
Coverage find_coverage(TablePtr table, Selection selection);

/// Counts its cuts, and lets the user interrupt them.
class InterruptibleVisitor : public PartitionVisitor {
   public:
    void rejoin(std::size_t mark, std::size_t axis, Index coordinate) override;
    [[nodiscard]] std::size_t cuts() const { return cuts_; }

   private:
    std::size_t cuts_ = 0;
};

/// Sets one byte per selected cell: 0 never written, 1 once, 2 more often.
void write_mask(const Coverage::State& coverage, const ArrayView& out);

}  // namespace hyperslab
