#include "geometry/selection.hpp"

#include <numeric>
#include <stdexcept>

#include "hyperslab/error.hpp"

namespace hyperslab {

AxisSelection AxisSelection::range(Index start, Index count, Index step) {
    if (step < 1) throw std::invalid_argument("a selection's step must be positive");
    if (start < 0 || start > max_extent || count < 0 ||
        (count > 1 && count - 1 > (max_extent - start) / step)) {
        throw std::out_of_range(
            concat("a selection of ", count, " cells from ", start, " is out of range"));
    }
    AxisSelection axis;
    axis.start_ = start;
    axis.count_ = count;
    axis.step_ = count > 1 ? step : 1;
    return axis;
}

AxisSelection AxisSelection::list(ExtentsView coordinates) {
    if (coordinates.empty()) return range(0, 0);
    const auto [lowest, highest] = std::ranges::minmax(coordinates);
    if (lowest < 0 || highest > max_extent) {
        throw std::out_of_range(
            concat("index ", lowest < 0 ? lowest : highest, " is out of range"));
    }
    const auto count = static_cast<Index>(coordinates.size());
    const Index step = count > 1 ? coordinates[1] - coordinates[0] : 1;
    const auto uneven = [step](Index a, Index b) { return b - a != step; };
    if (step > 0 && std::ranges::adjacent_find(coordinates, uneven) == coordinates.end()) {
        return range(lowest, count, step);
    }

    auto list = std::make_shared<List>();
    list->coordinates.assign(coordinates.begin(), coordinates.end());
    if (!std::ranges::is_sorted(coordinates)) {
        std::vector<std::pair<Index, Index>> sorted(coordinates.size());
        for (Index i = 0; i < count; ++i) sorted[i] = {coordinates[i], i};
        std::ranges::sort(sorted);
        list->positions.resize(sorted.size());
        for (Index i = 0; i < count; ++i) {
            std::tie(list->coordinates[i], list->positions[i]) = sorted[i];
        }
    }
    AxisSelection axis;
    axis.count_ = count;
    axis.list_ = std::move(list);
    return axis;
}

AxisSelection AxisSelection::part(Index first, Index last) const {
    if (last <= first) return range(0, 0);
    if (!list_) return range(coordinate(first), last - first, step_);
    return list(ExtentsView(list_->coordinates).subspan(first, last - first));
}

Selection Selection::of(const Box& box) {
    if (box.count.size() != box.ndim()) {
        throw std::invalid_argument("a box needs as many counts as starts");
    }
    Selection selection;
    selection.axes.reserve(box.ndim());
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        selection.axes.push_back(AxisSelection::range(box.start[axis], box.count[axis]));
    }
    return selection;
}

Selection Selection::all(ExtentsView shape) {
    return of({Extents(shape.size()), Extents(shape.begin(), shape.end())});
}

Extents Selection::counts() const {
    Extents counts(ndim());
    std::ranges::transform(axes, counts.begin(), &AxisSelection::count);
    return counts;
}

Corners Selection::space() const {
    Corners space(ndim());
    for (std::size_t axis = 0; axis < ndim(); ++axis) space.hi(axis) = axes[axis].count();
    return space;
}

Box Selection::bounds() const {
    const Corners all = space();
    if (all.view().empty()) return {Extents(ndim()), Extents(ndim())};
    return unproject(all.view()).view().box();
}

bool Selection::dense() const { return std::ranges::all_of(axes, &AxisSelection::dense); }

bool Selection::touches(BoxView box) const {
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        if (axes[axis].picks_below(box.hi(axis)) <= axes[axis].picks_below(box.lo(axis))) {
            return false;
        }
    }
    return true;
}

Corners Selection::project(BoxView box) const {
    Corners picks(box);
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        picks.lo(axis) = axes[axis].picks_below(box.lo(axis));
        picks.hi(axis) = axes[axis].picks_below(box.hi(axis));
    }
    return picks;
}

Corners Selection::unproject(BoxView picks) const {
    Corners box(picks);
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        box.lo(axis) = axes[axis].coordinate(picks.lo(axis));
        box.hi(axis) = axes[axis].coordinate(picks.hi(axis) - 1) + 1;
    }
    return box;
}

Selection Selection::part(BoxView picks) const {
    Selection selection;
    selection.axes.reserve(ndim());
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        selection.axes.push_back(axes[axis].part(picks.lo(axis), picks.hi(axis)));
    }
    return selection;
}

void Selection::check_within(ExtentsView shape) const {
    if (ndim() != shape.size()) {
        throw std::out_of_range(
            concat("a selection of ", ndim(), " axes does not fit the shape ", to_string(shape)));
    }
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        const Index count = axes[axis].count();
        if (count > 0 && axes[axis].coordinate(count - 1) >= shape[axis]) {
            throw std::out_of_range(concat("index ", axes[axis].coordinate(count - 1),
                                           " is out of range for axis ", axis, " of the shape ",
                                           to_string(shape)));
        }
    }
}

}  // namespace hyperslab
