#pragma once

#include "hyperslab/communicator.hpp"
#include "hyperslab/options.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

struct Pieces {
    /// In selection space. Those of one compressed block follow each other, so that the cache
    /// serves all but the first.
    BoxList boxes;
    /// The same on all ranks.
    Warnings warnings;
};

/// This rank's share of a selection, in pieces of at most `max_cells` (or one cell), counting a
/// `halo` on each side if that is not empty. Collective; fails as `fail_together` does.
///
/// Ranks read their pieces at their own pace, so this is the last chance to fail together: gaps are
/// judged here and, if the engine can read the table, so are short files and overlaps.
Pieces find_pieces(const Communicator& comm, const TablePtr& table, const Selection& selection,
                   Index max_cells, ExtentsView halo, const ReadOptions& options, bool readable);

}  // namespace hyperslab
