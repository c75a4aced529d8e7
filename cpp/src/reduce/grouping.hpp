// Which picks of a selection share a cell of a reduction's result. This does no I/O.
#pragma once

#include <vector>

#include "index/block_table.hpp"

namespace hyperslab {

/// Runs of `factor` picks along one axis, the first of which is `shift` picks shorter.
struct AxisGroups {
    Index picks;
    Index factor;
    Index shift;
    /// The number of groups.
    Index count;

    /// Each pick alone, or with a factor, a last group that may be short.
    static AxisGroups runs(Index picks, Index factor = 1, bool short_one_first = false);
    /// One group, even of no picks.
    static AxisGroups all(Index picks) { return {picks, std::max<Index>(picks, 1), 0, 1}; }

    [[nodiscard]] Index group_of(Index pick) const { return (pick + shift) / factor; }
    [[nodiscard]] Index first_pick(Index group) const {
        return std::clamp<Index>(group * factor - shift, 0, picks);
    }
};

using Grouping = std::vector<AxisGroups>;

/// The groups that a box of picks touches.
Corners groups_of(const Grouping& grouping, BoxView picks);
/// The picks of a box of groups.
Corners picks_of(const Grouping& grouping, BoxView groups);
/// For each of a box of groups, in C order, how many of `picks` it holds.
void count_picks(const Grouping& grouping, BoxView groups, BoxView picks,
                 std::vector<Index>& counts);

/// Cuts selection space into boxes of whole groups, at the edges of blocks where it can. Each has
/// at most `max_groups`, unless that would cut a compressed block with more cells.
BoxList cut_into_bands(const Grouping& grouping, const BlockTable& table,
                       const Selection& selection, Index max_groups);

/// A dense box of picks as rows of equal length, and where their groups lie in a dense box of
/// groups.
struct Rows {
    Rows(const Grouping& grouping, BoxView picks, BoxView groups);

    /// For each row, the place of its first cell's group.
    std::vector<Index> places;
    Index length = 1;
    /// Cell i of a row belongs `(i + shift) / factor` groups further.
    Index factor = 1;
    Index shift = 0;
};

}  // namespace hyperslab
