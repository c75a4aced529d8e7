// A selection picks coordinates on each axis, and means every combination of them.
//
// "Selection space" numbers the picks of each axis 0, 1, 2... by rising coordinate. A block is
// still a box there, so coverage and planning need no special case for strides or lists.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "geometry/box_list.hpp"

namespace hyperslab {

class AxisSelection {
   public:
    /// `count` coordinates from `start`, `step` apart. `step` is positive.
    static AxisSelection range(Index start, Index count, Index step = 1);
    /// Any coordinates, in the order wanted in the result, repeats allowed.
    static AxisSelection list(ExtentsView coordinates);

    [[nodiscard]] Index count() const { return count_; }
    [[nodiscard]] Index step() const { return step_; }
    [[nodiscard]] Index coordinate(Index pick) const {
        return list_ ? list_->coordinates[static_cast<std::size_t>(pick)] : start_ + pick * step_;
    }
    /// How many picks lie below `coordinate`.
    [[nodiscard]] Index picks_below(Index coordinate) const {
        if (list_) {
            return std::ranges::lower_bound(list_->coordinates, coordinate) -
                   list_->coordinates.begin();
        }
        if (coordinate <= start_) return 0;
        const Index distance = coordinate - start_;
        return std::min(count_, step_ == 1 ? distance : (distance - 1) / step_ + 1);
    }
    /// The rising coordinates of a list; null for a range.
    [[nodiscard]] const Index* coordinates() const {
        return list_ ? list_->coordinates.data() : nullptr;
    }
    /// Where each pick goes along the result's axis; null if pick i goes to i.
    [[nodiscard]] const Index* positions() const {
        return list_ && !list_->positions.empty() ? list_->positions.data() : nullptr;
    }
    [[nodiscard]] bool dense() const { return !list_ && step_ == 1; }
    /// The picks from `first` up to `last`, which go to 0, 1, 2... in the result.
    [[nodiscard]] AxisSelection part(Index first, Index last) const;

   private:
    struct List {
        Extents coordinates;
        Extents positions;
    };
    Index start_ = 0;
    Index count_ = 0;
    Index step_ = 1;
    std::shared_ptr<const List> list_;
};

struct Selection {
    std::vector<AxisSelection> axes;

    static Selection of(const Box& box);
    static Selection all(ExtentsView shape);

    [[nodiscard]] std::size_t ndim() const { return axes.size(); }
    /// The shape of the result.
    [[nodiscard]] Extents counts() const;
    /// All of selection space.
    [[nodiscard]] Corners space() const;
    /// The smallest box of the array that holds every selected cell.
    [[nodiscard]] Box bounds() const;
    [[nodiscard]] bool dense() const;
    /// Whether the result has the picks of each axis in rising order.
    [[nodiscard]] bool rises() const {
        return std::ranges::all_of(
            axes, [](const AxisSelection& axis) { return axis.positions() == nullptr; });
    }
    /// Whether this is all of an array, in order.
    [[nodiscard]] bool covers(ExtentsView shape) const {
        return dense() && std::ranges::equal(axes, shape, {}, &AxisSelection::count);
    }
    [[nodiscard]] bool touches(BoxView box) const;
    /// The selected cells of a box of the array, in selection space. May be empty.
    [[nodiscard]] Corners project(BoxView box) const;
    /// The smallest box of the array that holds a non-empty box of selection space.
    [[nodiscard]] Corners unproject(BoxView picks) const;
    /// A box of selection space as a selection of its own, with its picks in rising order.
    [[nodiscard]] Selection part(BoxView picks) const;
    /// Throws std::out_of_range unless every selected cell lies within `shape`.
    void check_within(ExtentsView shape) const;
};

}  // namespace hyperslab
