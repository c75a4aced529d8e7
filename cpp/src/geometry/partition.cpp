#include "geometry/partition.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace hyperslab {
namespace {

/// Reorders the boxes in place, as quicksort does, so that small parts stay in the CPU's cache.
class Partitioner {
   public:
    Partitioner(BoxView region, BoxList boxes, PartitionVisitor& visitor)
        : part_(region), boxes_(std::move(boxes)), places_(boxes_.size()), visitor_(visitor) {
        std::iota(places_.begin(), places_.end(), 0);
    }

    /// The boxes from `first` up to `last` are those that touch the part, less `covering_`.
    void descend(std::size_t first, std::size_t last) {
        const std::size_t inherited = covering_.size();
        const std::size_t crossing =
            move_to_front(first, last, [&](BoxView box) { return box.contains(part_.view()); });
        const PlacesView places(places_);
        for (const std::uint32_t place : places.subspan(first, crossing - first)) {
            covering_.push_back(place);
        }
        // What is inherited ends in its own highest place, and gets that order back below.
        std::size_t highest = inherited > 0 ? inherited - 1 : 0;
        for (std::size_t i = inherited; i < covering_.size(); ++i) {
            if (covering_[i] > covering_[highest]) highest = i;
        }
        if (!covering_.empty()) std::swap(covering_[highest], covering_.back());
        if (visitor_.visit(part_.view(), covering_, places.subspan(crossing, last - crossing)) &&
            crossing < last) {
            split(crossing, last);
        }
        if (!covering_.empty()) std::swap(covering_[highest], covering_.back());
        covering_.resize(inherited);
    }

   private:
    struct Cut {
        std::size_t axis = 0;
        Index at = 0;
    };

    void split(std::size_t first, std::size_t last) {
        const Cut cut = choose_cut(first, last);
        const std::size_t mark = visitor_.mark();

        const std::size_t below_end =
            move_to_front(first, last, [&](BoxView box) { return box.lo(cut.axis) < cut.at; });
        const Index hi = std::exchange(part_.hi(cut.axis), cut.at);
        descend(first, below_end);
        part_.hi(cut.axis) = hi;

        const std::size_t above = move_to_front(
            first, below_end, [&](BoxView box) { return box.hi(cut.axis) <= cut.at; });
        const Index lo = std::exchange(part_.lo(cut.axis), cut.at);
        descend(above, last);
        part_.lo(cut.axis) = lo;

        visitor_.rejoin(mark, cut.axis, cut.at);
    }

    /// Of each axis's median edge in a sample, the one that leaves the fewest boxes on a side.
    Cut choose_cut(std::size_t first, std::size_t last) {
        constexpr std::size_t max_samples = 24;
        const std::size_t count = last - first;
        const std::size_t samples = std::min(count, count < 256 ? 6 : max_samples);
        std::size_t sampled[max_samples];
        for (std::size_t i = 0; i < samples; ++i) sampled[i] = first + i * count / samples;

        Cut best;
        std::size_t best_cost = SIZE_MAX;
        for (std::size_t axis = 0; axis < boxes_.ndim(); ++axis) {
            Index edges[2 * max_samples];
            std::size_t edge_count = 0;
            for (std::size_t i = 0; i < samples; ++i) {
                const BoxView box = boxes_[sampled[i]];
                if (box.lo(axis) > part_.lo(axis)) edges[edge_count++] = box.lo(axis);
                if (box.hi(axis) < part_.hi(axis)) edges[edge_count++] = box.hi(axis);
            }
            if (edge_count == 0) continue;
            std::nth_element(edges, edges + edge_count / 2, edges + edge_count);
            const Index at = edges[edge_count / 2];

            std::size_t below = 0;
            std::size_t above = 0;
            for (std::size_t i = 0; i < samples; ++i) {
                below += static_cast<std::size_t>(boxes_[sampled[i]].lo(axis) < at);
                above += static_cast<std::size_t>(boxes_[sampled[i]].hi(axis) > at);
            }
            // A box that is cut in two costs twice. Among equals, take the axis with most edges.
            const std::size_t work = 2 * (below + above) + std::max(below, above);
            const std::size_t cost = 4 * max_samples * work - edge_count;
            if (cost < best_cost) {
                best = {axis, at};
                best_cost = cost;
            }
        }
        return best;
    }

    /// Returns where the boxes that are not `wanted` start.
    template <class Predicate>
    std::size_t move_to_front(std::size_t first, std::size_t last, const Predicate& wanted) {
        while (true) {
            while (first < last && wanted(boxes_[first])) ++first;
            while (first < last && !wanted(boxes_[last - 1])) --last;
            if (first == last) return first;
            --last;
            std::swap_ranges(boxes_.corners(first), boxes_.corners(first + 1),
                             boxes_.corners(last));
            std::swap(places_[first++], places_[last]);
        }
    }

    Corners part_;
    BoxList boxes_;
    std::vector<std::uint32_t> places_;
    std::vector<std::uint32_t> covering_;
    PartitionVisitor& visitor_;
};

}  // namespace

void partition(BoxView region, BoxList boxes, PartitionVisitor& visitor) {
    if (region.empty()) return;
    const std::size_t count = boxes.size();
    Partitioner(region, std::move(boxes), visitor).descend(0, count);
}

}  // namespace hyperslab
