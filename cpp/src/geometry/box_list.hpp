#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "hyperslab/box.hpp"

namespace hyperslab {

/// A borrowed box, as its lower corner followed by its exclusive upper corner.
class BoxView {
   public:
    BoxView(const Index* corners, std::size_t ndim) : corners_(corners), ndim_(ndim) {}

    [[nodiscard]] std::size_t ndim() const { return ndim_; }
    [[nodiscard]] Index lo(std::size_t axis) const { return corners_[axis]; }
    [[nodiscard]] Index hi(std::size_t axis) const { return corners_[ndim_ + axis]; }
    [[nodiscard]] Index count(std::size_t axis) const { return hi(axis) - lo(axis); }
    [[nodiscard]] const Index* corners() const { return corners_; }
    [[nodiscard]] bool empty() const {
        for (std::size_t axis = 0; axis < ndim_; ++axis) {
            if (hi(axis) <= lo(axis)) return true;
        }
        return false;
    }
    /// Not checked for overflow: for blocks and for parts of a selection, which are checked once.
    [[nodiscard]] Index size() const {
        if (empty()) return 0;
        Index cells = 1;
        for (std::size_t axis = 0; axis < ndim_; ++axis) cells *= count(axis);
        return cells;
    }
    [[nodiscard]] bool contains(BoxView other) const {
        for (std::size_t axis = 0; axis < ndim_; ++axis) {
            if (lo(axis) > other.lo(axis) || hi(axis) < other.hi(axis)) return false;
        }
        return true;
    }
    [[nodiscard]] Box box() const;

   private:
    const Index* corners_;
    std::size_t ndim_;
};

/// One box on the stack, for loops that must not allocate.
class Corners {
   public:
    explicit Corners(std::size_t ndim) : ndim_(ndim) { std::fill_n(corners_, 2 * ndim, 0); }
    explicit Corners(BoxView box) : ndim_(box.ndim()) {
        std::copy_n(box.corners(), 2 * ndim_, corners_);
    }
    explicit Corners(const Box& box);
    // Only the axes in use are copied.
    Corners(const Corners& other) : Corners(other.view()) {}
    Corners& operator=(const Corners& other) {
        if (this == &other) return *this;
        ndim_ = other.ndim_;
        std::copy_n(other.corners_, 2 * ndim_, corners_);
        return *this;
    }

    Index& lo(std::size_t axis) { return corners_[axis]; }
    Index& hi(std::size_t axis) { return corners_[ndim_ + axis]; }
    [[nodiscard]] BoxView view() const { return {corners_, ndim_}; }
    /// This box, if its coordinates count from the lower corner of `outer`.
    [[nodiscard]] Corners moved_by(BoxView outer) const {
        Corners moved(*this);
        for (std::size_t axis = 0; axis < ndim_; ++axis) {
            moved.lo(axis) += outer.lo(axis);
            moved.hi(axis) += outer.lo(axis);
        }
        return moved;
    }
    /// Grows to hold `other` too.
    void include(BoxView other) {
        for (std::size_t axis = 0; axis < ndim_; ++axis) {
            lo(axis) = std::min(lo(axis), other.lo(axis));
            hi(axis) = std::max(hi(axis), other.hi(axis));
        }
    }
    /// Shrinks to the cells shared with `other`, and says whether any are left.
    bool clip(BoxView other) {
        for (std::size_t axis = 0; axis < ndim_; ++axis) {
            lo(axis) = std::max(lo(axis), other.lo(axis));
            hi(axis) = std::min(hi(axis), other.hi(axis));
        }
        return !view().empty();
    }

   private:
    std::size_t ndim_;
    Index corners_[2 * max_ndim];
};

/// Boxes with the same number of axes, in one allocation.
class BoxList {
   public:
    explicit BoxList(std::size_t ndim = 0) : ndim_(ndim) {}

    [[nodiscard]] std::size_t ndim() const { return ndim_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    /// Valid until the next `push_back`.
    BoxView operator[](std::size_t i) const { return {corners_.data() + 2 * ndim_ * i, ndim_}; }

    /// The corners of a box, to change it in place.
    Index* corners(std::size_t i) { return corners_.data() + 2 * ndim_ * i; }

    void truncate(std::size_t boxes) {
        corners_.resize(2 * ndim_ * boxes);
        size_ = boxes;
    }
    void reserve(std::size_t boxes) { corners_.reserve(2 * ndim_ * boxes); }
    /// `box` must not be one of this list's own.
    void push_back(BoxView box) {
        corners_.insert(corners_.end(), box.corners(), box.corners() + 2 * ndim_);
        ++size_;
    }

   private:
    std::size_t ndim_;
    std::size_t size_ = 0;
    std::vector<Index> corners_;
};

/// A box, cut into slabs of at most `max_cells` (or one cell) that follow each other in C order.
class Slabs {
   public:
    Slabs(BoxView box, Index max_cells);

    /// Empty after the last. Valid until the next call.
    std::optional<BoxView> next();

   private:
    Corners box_;
    /// Its counts are those of a whole slab.
    Corners slab_;
    Corners clipped_;
    bool ended_;
};

template <class Visit>
void for_each_slab(BoxView box, Index max_cells, const Visit& visit) {
    for (Slabs slabs(box, max_cells); const auto slab = slabs.next();) visit(*slab);
}

}  // namespace hyperslab
