#include "read/plan.hpp"

#include <algorithm>
#include <numeric>

#include "index/listing.hpp"

namespace hyperslab {
namespace {

/// Ghost cells in three dimensions stay well below this.
std::size_t max_boxes(std::size_t blocks) { return 4096 + 32 * blocks; }

/// Cuts until one block wins all of a part.
class ShareFinder final : public InterruptibleVisitor {
   public:
    ShareFinder(std::size_t rank, std::size_t limit) : boxes(rank), limit_(limit) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (gave_up()) return false;
        if (covering.empty()) return true;
        const std::uint32_t winner = covering.back();
        if (!crossing.empty() && std::ranges::max(crossing) > winner) return true;
        boxes.push_back(part);
        winners.push_back(winner);
        return false;
    }

    /// Boxes that cross can also leave many parts empty, so it is the cuts that count.
    [[nodiscard]] bool gave_up() const { return cuts() > limit_; }

    BoxList boxes;
    std::vector<std::uint32_t> winners;

   private:
    std::size_t limit_;
};

}  // namespace

Plan::Plan(Coverage coverage, OnOverlap on_overlap)
    : coverage_(std::move(coverage)), compares_(on_overlap != OnOverlap::last) {
    const std::size_t limit = max_boxes(state().blocks.size());
    if (!coverage_.complete()) {
        const auto gaps = find_uncovered(selection().space().view(), state().boxes, limit);
        fills_first_ = !gaps.whole;
        if (gaps.whole) gaps_ = gaps.items.boxes();
    }
    if (!state().contested.empty()) find_shares(limit);
}

void Plan::find_shares(std::size_t limit) {
    ShareFinder finder(selection().rank(), limit);
    partition(selection().space().view(), state().contested_boxes(), finder);
    overwrites_ = finder.gave_up();
    if (overwrites_) return;

    share_boxes_ = std::move(finder.boxes);
    first_share_.resize(state().contested.size() + 1);
    for (const std::uint32_t contest : finder.winners) ++first_share_[contest];
    std::partial_sum(first_share_.begin(), first_share_.end(), first_share_.begin());
    shares_.resize(finder.winners.size());
    for (std::size_t i = shares_.size(); i-- > 0;) {
        shares_[--first_share_[finder.winners[i]]] = static_cast<std::uint32_t>(i);
    }
}

BoxList Plan::shares(std::size_t contest, BoxView picks) const {
    BoxList boxes(picks.rank());
    for (std::size_t i = first_share_[contest]; i < first_share_[contest + 1]; ++i) {
        Corners won(picks);
        if (won.clip(share_boxes_[shares_[i]])) boxes.push_back(won.view());
    }
    return boxes;
}

std::uint64_t Plan::result_bytes() const {
    std::uint64_t bytes = 0;
    const auto cells = static_cast<std::uint64_t>(state().selected_cells);
    return __builtin_mul_overflow(cells, table().type.size_bytes, &bytes) ? UINT64_MAX : bytes;
}

}  // namespace hyperslab
