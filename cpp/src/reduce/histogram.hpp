#pragma once

#include <vector>

#include "reduce/binning.hpp"
#include "reduce/reducer.hpp"

namespace hyperslab {

/// A histogram with one axis for each column. Without any, it counts the cells that are kept.
class BinCounter final : public Reducer {
   public:
    /// Throws std::invalid_argument if there are 2^31 bins or more.
    BinCounter(std::vector<Binning> axes, bool weighted);

    void add(std::size_t slot, const Tile& tile) override;
    void settle(std::size_t slot) override;
    void finish(const Communicator& comm) override;

    /// In C order. The first is empty if it is weighted, and the second if not.
    [[nodiscard]] std::span<const Index> counts() const;
    [[nodiscard]] std::span<const double> weights() const;

   private:
    /// Each has a last entry for what lies outside.
    struct Sums {
        std::vector<Index> counts;
        std::vector<double> weights;
    };
    /// A tile as sums, or as the bin of each cell where that is shorter.
    struct Slot {
        Sums sums;
        std::vector<std::int32_t> bins;
        std::vector<double> weights;
    };

    void clear(Sums& sums) const;
    void find_bins(const Tile& tile, std::size_t first, std::span<std::int32_t> bins) const;
    void add_to(Sums& sums, std::span<const std::int32_t> bins, const double* weights) const;

    std::vector<Binning> axes_;
    std::size_t bin_count_ = 1;
    std::vector<Slot> slots_;
    Sums total_;
};

}  // namespace hyperslab
