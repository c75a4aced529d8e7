#pragma once

#include <mutex>
#include <vector>

#include "number/dispatch.hpp"
#include "reduce/reduce.hpp"

namespace hyperslab {

/// Counts as `numpy.histogram` does: a bin holds its lower edge, and the last its upper one too.
class BinCounter final : public Reducer {
   public:
    /// Throws std::invalid_argument unless there are at least two edges, in rising order.
    /// They are long so that any 64-bit integer can be one.
    BinCounter(const DataType& type, const std::vector<long double>& edges);

    void combine(const Communicator& comm) override;
    [[nodiscard]] const std::vector<Index>& counts() const { return counts_; }

   private:
    void add_native(std::size_t slot, BytesView cells, Index repeats) override;

    std::vector<double> edges_;
    /// The same for integers, so that none is rounded across an edge.
    std::vector<Wide> whole_edges_;
    std::mutex counts_mutex_;
    std::vector<Index> counts_;
};

}  // namespace hyperslab
