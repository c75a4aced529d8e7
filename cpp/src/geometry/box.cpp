#include "hyperslab/box.hpp"

#include <algorithm>
#include <stdexcept>

#include "geometry/box_list.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab {

Index cell_count(ExtentsView count) {
    if (std::ranges::find(count, 0) != count.end()) return 0;
    Index cells = 1;
    for (const Index extent : count) {
        if (__builtin_mul_overflow(cells, extent, &cells)) {
            throw std::overflow_error(concat(to_string(count), " has more than 2^63 - 1 cells"));
        }
    }
    return cells;
}

Index Box::size() const { return cell_count(count); }

Box intersection(const Box& a, const Box& b) {
    if (a.ndim() != b.ndim()) throw std::invalid_argument("the boxes differ in ndim");
    Corners shared(a);
    shared.clip(Corners(b).view());
    return shared.view().box();
}

std::string to_string(const Box& box) {
    std::string text = "[";
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        text +=
            concat(axis == 0 ? "" : ", ", box.start[axis], ":", box.start[axis] + box.count[axis]);
    }
    return text + (box.ndim() == 0 ? "()]" : "]");
}

std::string to_string(ExtentsView shape) {
    std::string text = "(";
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        text += concat(axis == 0 ? "" : ", ", shape[axis]);
    }
    return text + (shape.size() == 1 ? ",)" : ")");
}

Box BoxView::box() const {
    Box box{Extents(corners_, corners_ + ndim_), Extents(ndim_)};
    for (std::size_t axis = 0; axis < ndim_; ++axis) {
        box.count[axis] = std::max<Index>(0, count(axis));
    }
    return box;
}

Corners::Corners(const Box& box) : ndim_(box.ndim()) {
    if (ndim_ > max_ndim || box.count.size() != ndim_) {
        throw std::invalid_argument(
            concat("a box needs as many counts as starts, and at most ", max_ndim));
    }
    for (std::size_t axis = 0; axis < ndim_; ++axis) {
        lo(axis) = box.start[axis];
        if (__builtin_add_overflow(box.start[axis], box.count[axis], &hi(axis))) {
            throw std::out_of_range("a box ends beyond 2^63 - 1");
        }
    }
}

Slabs::Slabs(BoxView box, Index max_cells)
    : box_(box), slab_(box), clipped_(box.ndim()), ended_(box.empty()) {
    for (std::size_t axis = box.ndim(); !ended_ && axis-- > 0;) {
        slab_.hi(axis) = box.lo(axis) + std::clamp<Index>(max_cells, 1, box.count(axis));
        max_cells /= box.count(axis);
    }
}

std::optional<BoxView> Slabs::next() {
    if (ended_) return std::nullopt;
    clipped_ = slab_;
    clipped_.clip(box_.view());
    ended_ = true;
    for (std::size_t axis = box_.view().ndim(); ended_ && axis-- > 0;) {
        const Index count = slab_.view().count(axis);
        ended_ = slab_.hi(axis) >= box_.hi(axis);
        slab_.lo(axis) = ended_ ? box_.lo(axis) : slab_.hi(axis);
        slab_.hi(axis) = slab_.lo(axis) + count;
    }
    return clipped_.view();
}

}  // namespace hyperslab
