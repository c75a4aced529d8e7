// Reading a selection of an array on one rank.
#pragma once

#include <span>

#include "geometry/copy.hpp"
#include "hyperslab/coverage.hpp"
#include "hyperslab/options.hpp"
#include "index/block_table.hpp"
#include "read/execute.hpp"

namespace hyperslab {

/// A read that is planned and checked, so that its caller can now allocate the result.
class Read {
   public:
    /// Throws std::out_of_range for a selection outside the array, CoverageError for a gap under
    /// `OnGap::raise`, and CorruptFileError if the files cannot hold what the table claims.
    /// `reread` is as in `Plan`.
    Read(TablePtr table, Selection selection, ReadOptions options, bool reread = false);

    /// Writes every cell of `out`, which has the shape `selection.counts()`. Throws CoverageError
    /// under `OnOverlap::raise`, CorruptFileError and UnsupportedError.
    [[nodiscard]] Warnings into(const ArrayView& out) const {
        return run(out, options_.threads, true);
    }
    /// The same for one of several reads of a call.
    [[nodiscard]] Warnings into(const ArrayView& out, int threads) const {
        return run(out, threads, false);
    }

    [[nodiscard]] const Plan& plan() const { return plan_; }

   private:
    [[nodiscard]] Warnings run(const ArrayView& out, int threads, bool is_alone) const;

    Plan plan_;
    ReadOptions options_;
};

/// The cell that a read with these options puts in the gaps.
Bytes fill_cell(const BlockTable& table, const ReadOptions& options);

/// The line that ends a message about gaps, with the other choices.
const char* gap_advice(OnGap on_gap);
/// Does what `on_gap` asks about the missing cells, if any: throws, or returns a warning.
[[nodiscard]] Warnings judge_gaps(const Coverage& coverage, OnGap on_gap);

/// The same for `on_overlap` and what `execute` found.
[[nodiscard]] Warnings judge_overlaps(const Plan& plan, const std::optional<Disagreement>& found,
                                      OnOverlap on_overlap);

/// Plans and reads in one call.
[[nodiscard]] Warnings read(TablePtr table, Selection selection, const ArrayView& out,
                            const ReadOptions& options);

/// Runs `reads[i].into(outs[i])` for all i, sharing the threads among them.
[[nodiscard]] Warnings read_all(std::span<const Read> reads, std::span<const ArrayView> outs,
                                int threads);

}  // namespace hyperslab
