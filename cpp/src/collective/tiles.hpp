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
    /// Larger tiles that hold several blocks are cut like those above `usual_cells`.
    Index merged_cells = usual_cells;
    /// Gaps are cut like blocks.
    bool cuts_gaps = false;
};

/// One rank's tiles, in selection space. Over all ranks they hold every pick once, and each rank
/// has about as many cells as any other. A compressed block stays in one tile whatever
/// its size, and by default so does a gap.
BoxList find_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                   TileLimits limits);

struct TileSize {
    /// The memory that the work takes for each cell.
    Index cell_bytes;
    /// By default, a tile is still in the CPU's cache when it has been read.
    Index tile_bytes = Index{512} << 10;
    bool cuts_gaps = true;
};

/// Tiles of about that size, where the blocks allow it. Unlike `find_tiles`, this reads the headers
/// of large compressed blocks.
BoxList find_cache_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                         TileSize size);

/// How many threads may each hold one of these tiles. If only one, all may help it with its tile.
int count_lanes(const BlockTable& table, const BoxList& tiles, Index cell_bytes, int threads);

/// Does what `on_gap` asks if a tile has a gap, with the coverage of the whole selection.
[[nodiscard]] Warnings judge_tiles(const TablePtr& table, const Selection& selection,
                                   const BoxList& tiles, OnGap on_gap);

}  // namespace hyperslab
