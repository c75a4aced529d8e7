// How the arrays of runs divide into samples. This reads no cells.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "index/block_table.hpp"
#include "pipeline/readers/patches.hpp"
#include "pipeline/region.hpp"
#include "pipeline/sample_order.hpp"

namespace hyperslab::pipeline {

/// One dataset in one step.
struct DatasetPart {
    TablePtr table;
    CellType type;
    ReadOptions options;
    /// If set, it reads instead of the engine, on any thread.
    BoxReader fallback;
};

/// The numbers in `list`, or if that is empty, `count` from `first` on that are `step` > 0 apart.
struct Picks {
    Index first = 0;
    Index step = 1;
    Index count = 0;
    Extents list;

    [[nodiscard]] Index size() const { return list.empty() ? count : std::ssize(list); }
    Index operator[](Index i) const { return list.empty() ? first + i * step : list[i]; }
};

/// Aligned datasets over a stretch of time, which no window leaves.
struct Stretch {
    Index run = 0;
    /// For each dataset, a part for each of `steps`. A constant has only one.
    std::vector<std::vector<DatasetPart>> datasets;
    Extents steps;
    /// Where time is the steps: each window's places in `steps`, one window after the other.
    /// With a time axis there is one step, and these are the times to read.
    Picks picks;
};

/// A *frame* is an array at one time, and so lacks the time axis.
struct Division {
    /// The frame's axes along which patches lie. The others are read whole.
    Extents axes;
    Extents shape;
    Extents stride;
    bool reach_edges = false;
    /// The samples are rows: their one patch axis, the first, is left out of the result.
    bool rows = false;
    /// If set, each draw is a random patch instead of the one with the draw's id.
    std::optional<std::uint64_t> random_seed;
    /// The times along a sample's leading axis. 0: one time, and no such axis.
    Index window = 0;
    /// Between them. Steps come with their windows, so this is only for a time axis.
    Index window_stride = 1;
    std::optional<Index> time_axis;
    /// For each dataset, whether it has no time. At least one has.
    std::vector<bool> constant;
    /// Leaves out the samples that have a gap in any dataset.
    bool written_only = false;
    /// The samples are drawn in the order of their numbers.
    bool in_order = false;

    [[nodiscard]] Index times() const { return std::max<Index>(window, 1); }
};

/// The readers of aligned datasets share one.
class Sampling {
   public:
    struct Place {
        const Stretch* stretch;
        /// The window's number in the stretch.
        Index window;
        /// On the patch axes.
        Extents start;
    };

    explicit Sampling(Division division);

    /// Throws std::invalid_argument if the datasets do not line up, or change within a window.
    void add(Stretch stretch);

    [[nodiscard]] const Division& division() const { return division_; }
    [[nodiscard]] Index size() const { return patches_.size(); }
    /// By `written_only`.
    [[nodiscard]] Index left_out() const { return patches_.left_out(); }
    /// Whether windows come back to a block while it can still be in the cache. Else caching it
    /// would only cost a copy.
    [[nodiscard]] bool rereads() const;
    /// A dataset that may lack the others' extents, and is then given whole: a constant, or a
    /// single number at each time.
    [[nodiscard]] bool is_side_data(const Place& place, std::size_t dataset) const;
    /// The first dataset that has time, and if possible more than a number at each.
    [[nodiscard]] std::size_t lead() const { return lead_; }

    [[nodiscard]] Place at(const Draw& draw) const;
    /// The part that holds a dataset at the window's `time`-th time.
    [[nodiscard]] const DatasetPart& part(const Place& place, std::size_t dataset,
                                          Index time) const;
    /// That time, as a step or as an index on the time axis.
    [[nodiscard]] Index time_of(const Place& place, Index time) const;

    /// Of a dataset's table: its time axis, if it has one.
    [[nodiscard]] std::optional<std::size_t> time_axis(const BlockTable& table,
                                                       std::size_t dataset) const;
    /// Values for the table's axes, without that one.
    [[nodiscard]] Extents frame_of(Extents values, const BlockTable& table,
                                   std::size_t dataset) const;
    /// The patch in the dataset's frame, or nothing if it is given whole.
    [[nodiscard]] std::optional<Box> patch(const Place& place, std::size_t dataset) const;

   private:
    /// The patch axes, if the dataset has the lead's extents on them.
    [[nodiscard]] std::optional<std::vector<std::size_t>> shared_axes(const Place& place,
                                                                      std::size_t dataset) const;
    [[nodiscard]] bool has_frames(const BlockTable& table) const;
    void check_window(const Place& place) const;
    /// `gaps` holds those that were found for the stretch so far.
    using Gaps = std::map<const BlockTable*, std::vector<Box>>;
    [[nodiscard]] std::vector<Box> holes(const Place& place, ExtentsView extents, Gaps& gaps) const;

    Division division_;
    Axes axes_;
    std::size_t lead_;
    /// With a time axis, their first axis counts windows. Else each window is one of their arrays.
    Patches patches_;
    std::vector<Stretch> stretches_;
    /// Of all datasets: over all runs, and in the largest frames.
    double total_bytes_ = 0;
    double frame_bytes_ = 0;
    /// For each stretch, its first array in `patches_`.
    std::vector<std::size_t> first_arrays_;
};

/// Resolves `axes` in both shapes, and returns those of the first if the extents on them agree.
std::optional<std::vector<std::size_t>> axes_alike(const Axes& axes, ExtentsView shape,
                                                   ExtentsView model);

}  // namespace hyperslab::pipeline
