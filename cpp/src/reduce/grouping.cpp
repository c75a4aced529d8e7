#include "reduce/grouping.hpp"

#include <algorithm>
#include <numeric>

#include "collective/block_edges.hpp"

namespace hyperslab {
namespace {

/// Replaces each entry by `count` entries `entry(old, i)`.
template <class Entry>
void expand(std::vector<Index>& entries, Index count, const Entry& entry) {
    const Index before = std::ssize(entries);
    if (count == 0) return entries.clear();
    entries.resize(before * count);
    for (Index outer = before; outer-- > 0;) {
        const Index old = entries[outer];
        for (Index i = 0; i < count; ++i) entries[outer * count + i] = entry(old, i);
    }
}

class BandCutter {
   public:
    BandCutter(const Grouping& grouping, const BlockTable& table, const Selection& selection,
               Index max_groups)
        : bands(table.ndim()),
          grouping_(grouping),
          table_(table),
          max_groups_(max_groups),
          boxes_(table.ndim()) {
        const std::vector<std::uint32_t> blocks = table.find(selection);
        boxes_ = table.project(selection, blocks);
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            if (table.blocks[blocks[i]].codec != BlockRecord::plain) {
                coded_cells_ = std::max(coded_cells_, boxes_[i].size());
            }
        }
    }

    [[nodiscard]] std::size_t block_count() const { return boxes_.size(); }

    void cut(Corners groups, std::vector<std::uint32_t> places) {
        const Corners picks = picks_of(grouping_, groups.view());
        const auto found = choose_cut(groups.view(), picks.view(), places);
        if (!found) return bands.push_back(picks.view());
        const auto [axis, group] = *found;
        Corners upper = groups;
        upper.lo(axis) = groups.hi(axis) = group;
        auto above = take_places_above(boxes_, places, axis, grouping_[axis].first_pick(group));
        cut(groups, std::move(places));
        cut(upper, std::move(above));
    }

    BoxList bands;

   private:
    [[nodiscard]] std::optional<std::pair<std::size_t, Index>> choose_cut(
        BoxView groups, BoxView picks, std::span<const std::uint32_t> places) const {
        if (groups.size() <= max_groups_) return std::nullopt;
        std::optional<std::pair<std::size_t, Index>> halved;
        for (std::size_t depth = 0; depth < groups.ndim(); ++depth) {
            const std::size_t axis = table_.stored_axis(depth);
            if (groups.count(axis) < 2) continue;
            const Index middle = groups.lo(axis) + groups.count(axis) / 2;
            if (!halved) halved = {axis, middle};
            const Extents edges = find_block_edges(boxes_, places, picks, axis);
            if (edges.empty()) continue;
            const AxisGroups& along = grouping_[axis];
            const Index group = along.group_of(nearest_edge(edges, along.first_pick(middle)));
            if (group > groups.lo(axis)) return std::pair(axis, group);
        }
        return groups.size() <= coded_cells_ ? std::nullopt : halved;
    }

    const Grouping& grouping_;
    const BlockTable& table_;
    Index max_groups_;
    BoxList boxes_;
    Index coded_cells_ = 0;
};

}  // namespace

AxisGroups AxisGroups::runs(Index picks, Index factor, bool short_one_first) {
    factor = std::clamp<Index>(factor, 1, std::max<Index>(picks, 1));
    const Index count = (picks + factor - 1) / factor;
    return {picks, factor, short_one_first ? count * factor - picks : 0, count};
}

Corners groups_of(const Grouping& grouping, BoxView picks) {
    Corners groups(picks.ndim());
    for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
        const AxisGroups& along = grouping[axis];
        groups.lo(axis) = along.group_of(picks.lo(axis));
        groups.hi(axis) = along.picks == 0 ? along.count : along.group_of(picks.hi(axis) - 1) + 1;
    }
    return groups;
}

Corners picks_of(const Grouping& grouping, BoxView groups) {
    Corners picks(groups.ndim());
    for (std::size_t axis = 0; axis < groups.ndim(); ++axis) {
        picks.lo(axis) = grouping[axis].first_pick(groups.lo(axis));
        picks.hi(axis) = grouping[axis].first_pick(groups.hi(axis));
    }
    return picks;
}

void count_picks(const Grouping& grouping, BoxView groups, BoxView picks,
                 std::vector<Index>& counts) {
    counts.assign(1, 1);
    for (std::size_t axis = 0; axis < groups.ndim(); ++axis) {
        const AxisGroups along = grouping[axis];
        const Index first = groups.lo(axis) * along.factor - along.shift;
        expand(counts, groups.count(axis),
               [&, lo = picks.lo(axis), hi = picks.hi(axis)](Index outer, Index i) {
                   const Index start = first + i * along.factor;
                   return outer * (std::min(start + along.factor, hi) - std::max(start, lo));
               });
    }
}

BoxList cut_into_bands(const Grouping& grouping, const BlockTable& table,
                       const Selection& selection, Index max_groups) {
    const Corners groups = groups_of(grouping, selection.space().view());
    if (groups.view().size() <= max_groups) {
        BoxList whole(table.ndim());
        if (!groups.view().empty()) whole.push_back(selection.space().view());
        return whole;
    }
    BandCutter cutter(grouping, table, selection, max_groups);
    std::vector<std::uint32_t> places(cutter.block_count());
    std::iota(places.begin(), places.end(), 0);
    cutter.cut(groups, std::move(places));
    return std::move(cutter.bands);
}

Rows::Rows(const Grouping& grouping, BoxView picks, BoxView groups) : places{0} {
    const Corners touched = groups_of(grouping, picks);
    const auto is_one_group = [&](std::size_t axis) { return touched.view().count(axis) == 1; };
    const auto is_whole = [&](std::size_t axis) { return picks.count(axis) == groups.count(axis); };
    // A row takes in as many of the last axes as keep its groups evenly spaced.
    std::size_t outer = picks.ndim();
    while (outer > 0 && is_one_group(outer - 1) && groups.count(outer - 1) == 1) {
        factor = length *= picks.count(--outer);
    }
    if (outer > 0) {
        const AxisGroups& along = grouping[--outer];
        shift = (picks.lo(outer) + along.shift) % along.factor * factor;
        factor *= along.factor;
        length *= picks.count(outer);
        while (outer > 0 && grouping[outer].factor == 1 && is_whole(outer) &&
               grouping[outer - 1].factor == 1) {
            length *= picks.count(--outer);
        }
    }
    for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
        const AxisGroups along = grouping[axis];
        const Index first = touched.view().lo(axis) - groups.lo(axis);
        const Index phase = (picks.lo(axis) + along.shift) % along.factor;
        const Index step = along.factor == 1 ? 1 : 0;
        const bool divides = step == 0 && !is_one_group(axis);
        expand(places, axis < outer ? picks.count(axis) : 1,
               [&, width = groups.count(axis)](Index place, Index i) {
                   return place * width + first + (divides ? (phase + i) / along.factor : step * i);
               });
    }
}

}  // namespace hyperslab
