// Samples from block tables, whatever their format.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "index/block_table.hpp"
#include "pipeline/readers/patches.hpp"
#include "pipeline/region.hpp"

namespace hyperslab::pipeline {

/// How arrays divide into samples. The readers of aligned datasets share one.
struct Sampling {
    Patches patches;
    /// The axes along which the patches lie. The others are read whole.
    Axes axes;
    /// The samples are rows: their one patch axis, the first, is left out of the result.
    bool rows = false;
    /// If set, each draw is a random patch instead of the one with the draw's id.
    std::optional<std::uint64_t> random_seed;

    /// Adds the next array of each aligned dataset. Throws std::invalid_argument if their extents
    /// differ on the patch axes. With `written_only`, leaves out patches with a gap in any of them.
    void add(std::span<const TablePtr> tables, bool written_only);
};

/// One array of a dataset reader.
struct DatasetPart {
    TablePtr table;
    CellType type;
    ReadOptions options;
    /// If set, it reads instead of the engine, on any thread.
    BoxReader fallback;
};

/// `parts` has one entry for each call of `Sampling::add`. The region is relative to the sample.
/// Inputs: (draw, region's start?, region's end?, fill?)
Operator dataset_reader(std::shared_ptr<const Sampling> sampling, std::vector<DatasetPart> parts,
                        Region region);

}  // namespace hyperslab::pipeline
