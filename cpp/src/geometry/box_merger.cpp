#include "geometry/box_merger.hpp"

#include <algorithm>
#include <compare>

namespace hyperslab {

void BoxMerger::add(BoxView box, std::uint32_t label) {
    boxes_.push_back(box);
    labels_.push_back(label);
}

void BoxMerger::join(std::size_t first, std::size_t axis, std::optional<Index> coordinate) {
    if (boxes_.size() - first < 2) return;
    std::vector<std::size_t> candidates;
    for (std::size_t i = first; i < boxes_.size(); ++i) {
        if (!coordinate || boxes_[i].lo(axis) == *coordinate || boxes_[i].hi(axis) == *coordinate) {
            candidates.push_back(i);
        }
    }
    const std::size_t ndim = boxes_.ndim();
    const auto compare_faces = [&](std::size_t a, std::size_t b) {
        std::strong_ordering order = labels_[a] <=> labels_[b];
        for (std::size_t i = 0; i < 2 * ndim && std::is_eq(order); ++i) {
            if (i != axis && i != ndim + axis)
                order = boxes_.corners(a)[i] <=> boxes_.corners(b)[i];
        }
        return order;
    };
    std::ranges::sort(candidates, [&](std::size_t a, std::size_t b) {
        const std::strong_ordering order = compare_faces(a, b);
        return std::is_eq(order) ? boxes_[a].lo(axis) < boxes_[b].lo(axis) : std::is_lt(order);
    });

    bool joined = false;
    for (std::size_t i = candidates.size(); i-- > 1;) {
        const std::size_t lower = candidates[i - 1];
        const std::size_t upper = candidates[i];
        if (boxes_[lower].hi(axis) == boxes_[upper].lo(axis) &&
            std::is_eq(compare_faces(lower, upper))) {
            boxes_.corners(lower)[ndim + axis] = boxes_[upper].hi(axis);
            boxes_.corners(upper)[ndim + axis] = boxes_[upper].lo(axis);
            joined = true;
        }
    }
    if (!joined) return;

    std::size_t kept = first;
    for (std::size_t i = first; i < boxes_.size(); ++i) {
        if (boxes_[i].count(axis) == 0) continue;
        if (kept != i) std::copy_n(boxes_.corners(i), 2 * ndim, boxes_.corners(kept));
        labels_[kept++] = labels_[i];
    }
    boxes_.truncate(kept);
    labels_.resize(kept);
}

void BoxMerger::join_all() {
    for (std::size_t before = SIZE_MAX; boxes_.size() < before;) {
        before = boxes_.size();
        for (std::size_t axis = boxes_.ndim(); axis-- > 0;) join(0, axis, std::nullopt);
    }
}

}  // namespace hyperslab
