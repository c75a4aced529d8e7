#pragma once

#include <vector>

#include "points/points.hpp"

namespace hyperslab {

/// Points by their coordinates on some axes, in any order and with repeats.
class PointList final : public Points {
   public:
    /// The coordinates of all points on one axis. They are borrowed.
    struct Axis {
        std::size_t axis;
        ExtentsView coordinates;
    };

    /// `selection` has the picks of the other axes. Throws std::invalid_argument unless there are
    /// points, their axes rise, and so do the selection's lists.
    PointList(Selection selection, std::vector<Axis> axes);

   private:
    class Grouper;
    struct Group;

    void gather(const TablePtr& table, const ArrayView& out, const Loader& loader) const override;
    /// Copies those of some points that lie in a box of `around`, which is dense in `cells`.
    void pick(ExtentsView points, BoxView box, const ArrayView& cells, const ArrayView& out,
              std::size_t cell_bytes) const;

    std::vector<Axis> axes_;
    std::vector<std::size_t> other_axes_;
};

}  // namespace hyperslab
