#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "geometry/box_list.hpp"
#include "geometry/selection.hpp"

namespace hyperslab {

/// A tree of bounding boxes over a fixed list of boxes.
class BoxIndex {
   public:
    explicit BoxIndex(const BoxList& boxes);

    /// The numbers of the boxes that hold a selected cell, in rising order. `boxes` is the list
    /// that the index was built from.
    [[nodiscard]] std::vector<std::uint32_t> find(const BoxList& boxes,
                                                  const Selection& selection) const;

   private:
    struct Node {
        std::uint32_t first;  ///< its boxes are `order_[first]` up to `order_[last]`
        std::uint32_t last;
        std::uint32_t after;  ///< the next node that is not below this one
    };
    struct Centre {
        Index value;
        std::uint32_t box;
    };
    void build(const BoxList& boxes, std::vector<Centre>& centres, std::uint32_t first,
               std::uint32_t last);

    std::vector<std::uint32_t> order_;
    std::vector<Node> nodes_;
    BoxList bounds_;
};

/// An index for boxes that are still being added. Not thread-safe.
class GrowingBoxIndex {
   public:
    explicit GrowingBoxIndex(std::size_t ndim) : boxes_(ndim), bounds_(ndim) {}

    [[nodiscard]] const BoxList& boxes() const { return boxes_; }
    void add(BoxView box);
    /// Forgets all but the first boxes.
    void cut_to(std::size_t count);
    /// The numbers of the boxes that share a cell with this one, in rising order.
    [[nodiscard]] std::vector<std::uint32_t> find(BoxView box);

   private:
    /// Consecutive boxes. Each run is several times as long as the next, so there are few.
    struct Run {
        std::size_t first;
        BoxList boxes;
        BoxIndex index;
    };

    BoxList boxes_;
    Corners bounds_;
    std::vector<Run> runs_;
    std::size_t indexed_ = 0;
};

/// Builds its index once that pays. It takes no lock, so it survives `fork`.
class LazyBoxIndex {
   public:
    LazyBoxIndex() = default;
    /// A copy starts without an index, since its boxes may yet change.
    LazyBoxIndex(const LazyBoxIndex& /*other*/) {}
    LazyBoxIndex& operator=(const LazyBoxIndex&) = delete;
    ~LazyBoxIndex() { delete index_.load(); }

    /// As `BoxIndex::find`, for the boxes of an array of this shape.
    [[nodiscard]] std::vector<std::uint32_t> find(const BoxList& boxes, const Selection& selection,
                                                  ExtentsView shape) const;

   private:
    const BoxIndex& get(const BoxList& boxes) const;

    mutable std::atomic<bool> wanted_{false};
    mutable std::atomic<const BoxIndex*> index_{nullptr};
};

}  // namespace hyperslab
