#pragma once

#include <mutex>
#include <vector>

#include "read/reduce.hpp"

namespace hyperslab {

/// Counts as `numpy.histogram` does: a bin holds its lower edge, and the last its upper one too.
class BinCounter final : public Reducer {
   public:
    /// Throws std::invalid_argument unless there are at least two edges, in rising order.
    BinCounter(const DataType& type, std::vector<double> edges);

    void combine(const Communicator& comm) override;
    [[nodiscard]] const std::vector<Index>& counts() const { return counts_; }

   private:
    void add_native(std::size_t slot, BytesView cells, Index repeats) override;

    std::vector<double> edges_;
    std::mutex counts_mutex_;
    std::vector<Index> counts_;
};

}  // namespace hyperslab
