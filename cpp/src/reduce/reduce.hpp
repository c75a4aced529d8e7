// Streaming an array through a reduction, across threads and ranks, in bounded memory.
#pragma once

#include <functional>

#include "collective/tiles.hpp"
#include "hyperslab/options.hpp"
#include "reduce/reducer.hpp"

namespace hyperslab {

struct ReduceOptions {
    ReadOptions read;
    /// Gaps count for nothing, rather than as the fill value.
    bool skip_gaps = false;
    /// Told now and then how many bytes of this rank's share are done, and of how many.
    std::function<void(double done_bytes, double total_bytes)> progress{};
};

/// Cells that do not come straight from a table, such as the results of a formula.
struct Feed {
    /// Calls `Reducer::add` once for the box, in C order, with up to `threads`. Any thread may call
    /// it.
    std::function<void(std::size_t slot, BoxView box, int threads)> add;
    TileSize size;
};

/// Gives `reducer` each selected cell once, and finishes it. With a `feed`, the table only shapes
/// the tiles and has its gaps judged. Returns the same warnings on all ranks. Collective; fails as
/// `fail_together` does.
[[nodiscard]] Warnings reduce(const Communicator& comm, const TablePtr& table,
                              const Selection& selection, const ReduceOptions& options,
                              Reducer& reducer, const Feed* feed = nullptr);

}  // namespace hyperslab
