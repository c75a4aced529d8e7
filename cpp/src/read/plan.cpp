#include "read/plan.hpp"

#include <algorithm>
#include <numeric>

#include "geometry/partition.hpp"
#include "io/threads.hpp"

namespace hyperslab {
namespace {

/// Cuts until one block wins all of a part.
class ShareFinder final : public PartitionVisitor {
   public:
    ShareFinder(const Coverage::State& state, bool with_losers)
        : boxes(state.boxes.rank()), state_(state), with_losers_(with_losers) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.empty()) return true;
        const std::uint32_t winner = std::ranges::max(covering);
        if (!crossing.empty() && std::ranges::max(crossing) > winner) return true;

        const std::uint32_t winning_block = state_.blocks[state_.contested[winner]];
        const auto add = [&](std::uint32_t contest, BoxView box, bool new_box) {
            if (new_box) boxes.push_back(box);
            contests.push_back(contest);
            shares.push_back({static_cast<std::uint32_t>(boxes.size() - 1), winning_block});
            if (shares.size() % 65536 == 0) poll_interrupt();
        };
        add(winner, part, true);
        if (!with_losers_) return false;
        for (const std::uint32_t loser : covering) {
            if (loser != winner) add(loser, part, false);
        }
        for (const std::uint32_t loser : crossing) {
            Corners lost(part);
            lost.clip(state_.boxes[state_.contested[loser]]);
            add(loser, lost.view(), true);
        }
        return false;
    }

    BoxList boxes;
    std::vector<Share> shares;
    std::vector<std::uint32_t> contests;  ///< whose each share is

   private:
    const Coverage::State& state_;
    bool with_losers_;
};

}  // namespace

Plan::Plan(Coverage coverage, OnOverlap on_overlap) : coverage_(std::move(coverage)) {
    if (state().contested.empty()) return;
    ShareFinder finder(state(), on_overlap != OnOverlap::last);
    partition(selection().space().view(), state().contested_boxes(), finder);

    share_boxes_ = std::move(finder.boxes);
    first_share_.resize(state().contested.size() + 1);
    for (const std::uint32_t contest : finder.contests) ++first_share_[contest];
    std::partial_sum(first_share_.begin(), first_share_.end(), first_share_.begin());
    shares_.resize(finder.shares.size());
    for (std::size_t i = shares_.size(); i-- > 0;) {
        shares_[--first_share_[finder.contests[i]]] = finder.shares[i];
    }
}

std::uint64_t Plan::result_bytes() const {
    std::uint64_t bytes = 0;
    const auto cells = static_cast<std::uint64_t>(state().selected_cells);
    return __builtin_mul_overflow(cells, table().type.size_bytes, &bytes) ? UINT64_MAX : bytes;
}

}  // namespace hyperslab
