#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "geometry/box_list.hpp"

namespace hyperslab {

/// Collects disjoint boxes, and joins those with one label that together form a box.
class BoxMerger {
   public:
    explicit BoxMerger(std::size_t ndim) : boxes_(ndim) {}

    [[nodiscard]] const BoxList& boxes() const { return boxes_; }
    [[nodiscard]] std::uint32_t label(std::size_t box) const { return labels_[box]; }

    void add(BoxView box, std::uint32_t label = 0);
    /// Joins boxes from `first` on that meet on `axis`: at `coordinate`, or anywhere. Undoing a
    /// partition's cuts this way, in reverse, gives every box-shaped region back in one piece.
    void join(std::size_t first, std::size_t axis, std::optional<Index> coordinate);
    /// Joins until no two boxes fit together.
    void join_all();

   private:
    BoxList boxes_;
    std::vector<std::uint32_t> labels_;
};

}  // namespace hyperslab
