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

/// The stretches of a periodic axis that make up `count` cells from `first`, which may lie beyond
/// its ends, each with its place among those cells.
std::vector<std::pair<AxisSelection, Index>> wrap(Index first, Index count, Index start,
                                                  Index period) {
    const auto wrapped = [&](Index i) { return ((first + i - start) % period + period) % period; };
    if (count / 3 > period) {
        // The stretches of all axes multiply, so a list is better than many short ones.
        Extents coordinates(static_cast<std::size_t>(count));
        for (Index i = 0; i < count; ++i) coordinates[i] = start + wrapped(i);
        return {{AxisSelection::list(coordinates), 0}};
    }
    std::vector<std::pair<AxisSelection, Index>> stretches;
    for (Index done = 0; done < count; done += stretches.back().first.count()) {
        const Index length = std::min(count - done, period - wrapped(done));
        stretches.emplace_back(AxisSelection::range(start + wrapped(done), length), done);
    }
    return stretches;
}

}  // namespace

Decomposition::Decomposition(const BlockTable& table, Box region, int ranks, Layout layout)
    : region_(std::move(region)), layout_(std::move(layout)) {
    Selection::of(region_).check_within(table.shape);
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

Placement Decomposition::placement(int rank) const {
    Box box = region_;
    for (std::size_t axis = box.ndim(), rest = rank; axis-- > 0;) {
        const Extents& cuts = cuts_[axis];
        const std::size_t place = rest % (cuts.size() - 1);
        rest /= cuts.size() - 1;
        box.start[axis] = cuts[place];
        box.count[axis] = cuts[place + 1] - cuts[place];
    }

    Placement placement{box, box.count, Extents(box.ndim())};
    if (Corners(box).view().empty()) return placement;
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        const auto width = [&](Index room) {
            return layout_.periodic[axis] ? layout_.halo[axis] : std::min(layout_.halo[axis], room);
        };
        const Index room_before = box.start[axis] - region_.start[axis];
        const Index room_after = region_.count[axis] - room_before - box.count[axis];
        placement.interior_start[axis] = width(room_before);
        placement.shape[axis] += width(room_before) + width(room_after);
    }
    return placement;
}

std::vector<Segment> Decomposition::segments(const Placement& placement) const {
    if (cell_count(placement.shape) == 0) return {};
    std::vector<Segment> segments(1);
    for (std::size_t axis = 0; axis < region_.ndim(); ++axis) {
        const auto stretches =
            wrap(placement.box.start[axis] - placement.interior_start[axis], placement.shape[axis],
                 region_.start[axis], region_.count[axis]);
        std::vector<Segment> extended;
        for (const Segment& segment : segments) {
            for (const auto& [picks, offset] : stretches) {
                extended.push_back(segment);
                extended.back().selection.axes.push_back(picks);
                extended.back().offset.push_back(offset);
            }
        }
        segments = std::move(extended);
    }
    return segments;
}

}  // namespace hyperslab
