// A selection cut into tiles that ranks work through one at a time. This does no I/O and no
// communication, and takes time that grows with the number of blocks, whatever the number of ranks.
#pragma once

#include "hyperslab/options.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

struct TileLimits {
    /// Larger tiles are cut where that cuts no compressed block.
    Index usual_cells;
    /// Larger tiles are cut even through compressed blocks, if they hold several.
    Index max_cells;
};

/// One rank's tiles, in selection space. Over all ranks they hold every pick once, and each rank
/// has about as many cells as any other. A gap, or a compressed block, stays in one tile whatever
/// its size.
BoxList find_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                   TileLimits limits);

/// Does what `on_gap` asks if a tile has a gap, with the coverage of the whole selection.
[[nodiscard]] Warnings judge_tiles(const TablePtr& table, const Selection& selection,
                                   const BoxList& tiles, OnGap on_gap);

}  // namespace hyperslab
