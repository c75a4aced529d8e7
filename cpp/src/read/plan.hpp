// Which block supplies which cells of a selection. Planning does no I/O.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hyperslab/options.hpp"
#include "index/coverage.hpp"

namespace hyperslab {

/// Its size is linear in the number of blocks. Where they cross so often that they cut the
/// selection into more boxes than that, it lists none, and cells are written more than once.
class Plan {
   public:
    /// Throws as `Coverage::State` does.
    Plan(TablePtr table, Selection selection, OnOverlap on_overlap)
        : Plan(find_coverage(std::move(table), std::move(selection)), on_overlap) {}
    Plan(Coverage coverage, OnOverlap on_overlap, bool reread = false);

    [[nodiscard]] const Coverage& coverage() const { return coverage_; }
    [[nodiscard]] const Coverage::State& state() const { return coverage_.state(); }
    [[nodiscard]] const BlockTable& table() const { return *state().table; }
    [[nodiscard]] const Selection& selection() const { return state().selection; }
    [[nodiscard]] std::uint64_t result_bytes() const;

    /// Those of the first block's source, which the others are taken to share.
    [[nodiscard]] RequestLimits limits() const;

    /// The caller will soon read these blocks again, so they are cached even if wholly used.
    [[nodiscard]] bool reread() const { return reread_; }

    /// The boxes to fill, unless `fills_first`.
    [[nodiscard]] const BoxList& gaps() const { return gaps_; }
    /// The gaps are too many to list, so the whole result is filled before any block is read.
    [[nodiscard]] bool fills_first() const { return fills_first_; }

    /// Whether a block's hidden cells are compared with those that hide them.
    [[nodiscard]] bool compares() const { return compares_; }
    /// The boxes won are too many to list, so overlapping blocks overwrite each other in their
    /// order.
    [[nodiscard]] bool overwrites() const { return overwrites_; }
    /// Whether the block `state().blocks[state().overlapping[overlap]]` is read at all.
    [[nodiscard]] bool uses(std::size_t overlap) const {
        return compares_ || overwrites_ || first_won_[overlap] < first_won_[overlap + 1];
    }
    /// The boxes within `picks` that this block wins. Not if the plan `overwrites`.
    [[nodiscard]] BoxList won_boxes(std::size_t overlap, BoxView picks) const;

   private:
    void find_won_boxes(std::size_t limit);

    Coverage coverage_;
    bool compares_;
    bool reread_;
    bool fills_first_ = false;
    bool overwrites_ = false;
    BoxList gaps_;
    BoxList won_boxes_;
    /// Places in `won_boxes_`, by overlap.
    std::vector<std::uint32_t> won_;
    std::vector<std::size_t> first_won_;
};

}  // namespace hyperslab
