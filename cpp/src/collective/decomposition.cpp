#include "collective/decomposition.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "collective/grid_search.hpp"

namespace hyperslab {
namespace {

template <class Entry>
void complete(std::vector<Entry>& entries, const char* name, const BlockTable& table) {
    if (entries.empty()) entries.resize(table.ndim());
    if (entries.size() != table.ndim()) {
        throw std::invalid_argument(concat(table.label(), " has ", table.ndim(), " axes, but ",
                                           name, " has ", entries.size(), " entries"));
    }
}

void check_layout(const BlockTable& table, const Layout& layout, int ranks) {
    if (std::ranges::any_of(layout.halo, [](Index n) { return n < 0 || n > max_extent / 2; })) {
        throw std::invalid_argument(concat(table.label(), ": the halo ", to_string(layout.halo),
                                           " is negative or too wide"));
    }
    Index unplaced = ranks;
    bool fits = true;
    for (const Index parts : layout.grid) {
        fits = fits && (parts == 0 || (parts > 0 && unplaced % parts == 0));
        if (parts > 0) unplaced /= parts;
    }
    if (fits && (unplaced == 1 || std::ranges::count(layout.grid, 0) > 0)) return;
    if (table.ndim() == 0) {
        throw std::invalid_argument(concat(table.label(), " has no axis to split among ranks"));
    }
    throw std::invalid_argument(concat(table.label(), ": the grid ", to_string(layout.grid),
                                       " does not have one part for each of ", ranks, " ranks"));
}

/// The stretches of a periodic axis that make up `count` picks from `first`, which may lie beyond
/// its ends, each with its place among those picks.
std::vector<std::pair<AxisSelection, Index>> wrap(const AxisSelection& axis, Index first,
                                                  Index count) {
    const Index period = axis.count();
    const auto wrapped = [&](Index i) { return ((first + i) % period + period) % period; };
    if (count / 3 > period) {
        // The stretches of all axes multiply, so a list is better than many short ones.
        Extents coordinates(static_cast<std::size_t>(count));
        for (Index i = 0; i < count; ++i) coordinates[i] = axis.coordinate(wrapped(i));
        return {{AxisSelection::list(coordinates), 0}};
    }
    std::vector<std::pair<AxisSelection, Index>> stretches;
    for (Index done = 0; done < count; done += stretches.back().first.count()) {
        const Index length = std::min(count - done, period - wrapped(done));
        stretches.emplace_back(axis.part(wrapped(done), wrapped(done) + length), done);
    }
    return stretches;
}

}  // namespace

Decomposition::Decomposition(const BlockTable& table, Selection region, int ranks, Layout layout)
    : region_(std::move(region)), layout_(std::move(layout)) {
    region_.check_within(table.shape);
    complete(layout_.grid, "grid", table);
    complete(layout_.halo, "halo", table);
    complete(layout_.periodic, "periodic", table);
    check_layout(table, layout_, ranks);
    cuts_ = choose_cuts(table, region_, ranks, layout_);
}

Extents Decomposition::grid() const {
    Extents grid;
    for (const Extents& cuts : cuts_) grid.push_back(std::ssize(cuts) - 1);
    return grid;
}

Box Decomposition::picks_of(int rank) const {
    Box picks{Extents(region_.ndim()), Extents(region_.ndim())};
    for (std::size_t axis = picks.ndim(), rest = rank; axis-- > 0;) {
        const Extents& cuts = cuts_[axis];
        const std::size_t place = rest % (cuts.size() - 1);
        rest /= cuts.size() - 1;
        picks.start[axis] = cuts[place];
        picks.count[axis] = cuts[place + 1] - cuts[place];
    }
    return picks;
}

Placement Decomposition::placement(const Box& picks) const {
    Placement placement{picks, picks.count, Extents(picks.ndim())};
    const bool empty = Corners(picks).view().empty();
    for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
        const AxisSelection& along = region_.axes[axis];
        const Index first = picks.start[axis];
        // An empty part at the end must not start beyond the array.
        placement.box.start[axis] = first > 0 && first == along.count()
                                        ? along.coordinate(first - 1) + 1
                                        : along.coordinate(first);
        if (empty) continue;
        const auto width = [&](Index room) {
            return layout_.periodic[axis] ? layout_.halo[axis] : std::min(layout_.halo[axis], room);
        };
        placement.interior_start[axis] = width(first);
        placement.shape[axis] += width(first) + width(along.count() - first - picks.count[axis]);
    }
    return placement;
}

std::vector<Segment> Decomposition::segments(const Box& picks) const {
    const Placement placed = placement(picks);
    if (cell_count(placed.shape) == 0) return {};
    std::vector<Segment> segments(1);
    for (std::size_t axis = 0; axis < region_.ndim(); ++axis) {
        const auto stretches =
            wrap(region_.axes[axis], picks.start[axis] - placed.interior_start[axis],
                 placed.shape[axis]);
        std::vector<Segment> extended;
        for (const Segment& segment : segments) {
            for (const auto& [stretch, offset] : stretches) {
                extended.push_back(segment);
                extended.back().selection.axes.push_back(stretch);
                extended.back().offset.push_back(offset);
            }
        }
        segments = std::move(extended);
    }
    return segments;
}

}  // namespace hyperslab
