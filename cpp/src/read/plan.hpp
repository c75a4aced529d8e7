// Which block supplies which cells of a selection. Planning does no I/O.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hyperslab/options.hpp"
#include "index/coverage.hpp"

namespace hyperslab {

/// A box of selection space in a block that overlaps others.
struct Share {
    std::uint32_t box;  ///< see `Plan::box`
    /// The block that wins these cells. If it is another, the share is only for comparing.
    std::uint32_t winner;
};

class Plan {
   public:
    /// Throws as `Coverage::State` does. Under `OnOverlap::last` hidden cells get no share.
    Plan(TablePtr table, Selection selection, OnOverlap on_overlap)
        : Plan(find_coverage(std::move(table), std::move(selection)), on_overlap) {}
    Plan(Coverage coverage, OnOverlap on_overlap);

    [[nodiscard]] const Coverage& coverage() const { return coverage_; }
    [[nodiscard]] const Coverage::State& state() const { return coverage_.state(); }
    [[nodiscard]] const BlockTable& table() const { return *state().table; }
    [[nodiscard]] const Selection& selection() const { return state().selection; }
    [[nodiscard]] std::uint64_t result_bytes() const;

    /// The shares of the block `state().blocks[state().contested[contest]]`.
    [[nodiscard]] std::span<const Share> shares(std::size_t contest) const {
        return std::span(shares_).subspan(first_share_[contest],
                                          first_share_[contest + 1] - first_share_[contest]);
    }
    [[nodiscard]] BoxView box(const Share& share) const { return share_boxes_[share.box]; }

   private:
    Coverage coverage_;
    BoxList share_boxes_;
    std::vector<Share> shares_;
    std::vector<std::size_t> first_share_;
};

}  // namespace hyperslab
