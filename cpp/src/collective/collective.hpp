// Reading on several ranks at once, so that each compressed block is decoded by only one.
#pragma once

#include <vector>

#include "collective/decomposition.hpp"
#include "collective/exchange_plan.hpp"
#include "hyperslab/communicator.hpp"
#include "read/read.hpp"

namespace hyperslab {

/// One rank's side of a collective read, planned and checked.
class CollectiveRead {
   public:
    /// Both throw as `Read` does, and are not collective. A gap is reported with the coverage of
    /// the whole selection, or of the whole region that is distributed.
    CollectiveRead(const TablePtr& table, const Selection& selection, ReadOptions options);
    CollectiveRead(const TablePtr& table, const Decomposition& decomposition, const Box& picks,
                   ReadOptions options);

    /// Of the result.
    [[nodiscard]] const Extents& shape() const { return shape_; }
    [[nodiscard]] const BlockTable& table() const { return *table_; }

    /// Writes every cell of `out`, and returns the same warnings on all ranks. Collective; fails as
    /// `fail_together` does.
    [[nodiscard]] Warnings into(const Communicator& comm, const ArrayView& out) const;
    /// As the function of that name does for a coverage.
    void write_mask(const ArrayView& out) const;

   private:
    void plan(std::vector<Segment> segments, const Selection& whole);
    [[nodiscard]] std::vector<Need> needs() const;
    [[nodiscard]] std::vector<ArrayView> segments_of(const ArrayView& out) const;

    TablePtr table_;
    ReadOptions options_;
    Extents shape_;
    std::vector<Read> reads_;
    std::vector<Extents> offsets_;
    Warnings gap_warnings_;
};

}  // namespace hyperslab
