#include "read/plan.hpp"

#include <algorithm>
#include <numeric>

#include "index/listing.hpp"

namespace hyperslab {
namespace {

/// Ghost cells in three dimensions stay well below this.
std::size_t max_boxes(std::size_t blocks) { return 4096 + 32 * blocks; }

/// Cuts until one block wins all of a part.
class WinnerFinder final : public InterruptibleVisitor {
   public:
    WinnerFinder(std::size_t ndim, std::size_t limit) : boxes(ndim), limit_(limit) {}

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

Plan::Plan(Coverage coverage, OnOverlap on_overlap, bool reread)
    : coverage_(std::move(coverage)), compares_(on_overlap != OnOverlap::last), reread_(reread) {
    const std::size_t limit = max_boxes(state().blocks.size());
    if (!coverage_.complete()) {
        const auto gaps = find_uncovered(selection().space().view(), state().boxes, limit);
        fills_first_ = !gaps.whole;
        if (gaps.whole) gaps_ = gaps.items.boxes();
    }
    if (!state().overlapping.empty()) find_won_boxes(limit);
}

RequestLimits Plan::limits() const {
    if (state().blocks.empty()) return {};
    return table().sources[table().blocks[state().blocks.front()].source]->limits();
}

void Plan::find_won_boxes(std::size_t limit) {
    WinnerFinder finder(selection().ndim(), limit);
    partition(selection().space().view(), state().overlapping_boxes(), finder);
    overwrites_ = finder.gave_up();
    if (overwrites_) return;

    won_boxes_ = std::move(finder.boxes);
    first_won_.resize(state().overlapping.size() + 1);
    for (const std::uint32_t overlap : finder.winners) ++first_won_[overlap];
    std::partial_sum(first_won_.begin(), first_won_.end(), first_won_.begin());
    won_.resize(finder.winners.size());
    for (std::size_t i = won_.size(); i-- > 0;) {
        won_[--first_won_[finder.winners[i]]] = static_cast<std::uint32_t>(i);
    }
}

BoxList Plan::won_boxes(std::size_t overlap, BoxView picks) const {
    BoxList boxes(picks.ndim());
    for (std::size_t i = first_won_[overlap]; i < first_won_[overlap + 1]; ++i) {
        Corners won(picks);
        if (won.clip(won_boxes_[won_[i]])) boxes.push_back(won.view());
    }
    return boxes;
}

std::uint64_t Plan::result_bytes() const {
    std::uint64_t bytes = 0;
    const auto cells = static_cast<std::uint64_t>(state().selected_cells);
    return __builtin_mul_overflow(cells, table().type.size_bytes, &bytes) ? UINT64_MAX : bytes;
}

}  // namespace hyperslab
