#pragma once

#include <cstdint>
#include <vector>

#include "number/dispatch.hpp"

namespace hyperslab {

/// One axis of a histogram. As in NumPy, a bin holds its lower edge, and the last its upper one
/// too.
class Binning {
   public:
    static constexpr std::int32_t outside = -1;

    /// Throws std::invalid_argument unless there are at least two edges, in rising order.
    /// They are long so that any 64-bit integer can be one.
    Binning(const DataType& type, const std::vector<long double>& edges);

    [[nodiscard]] const DataType& type() const { return type_; }
    [[nodiscard]] std::size_t size() const { return edges_.size() - 1; }
    /// Writes the bin of each cell, or `outside`.
    void find(BytesView cells, std::int32_t* bins) const;

   private:
    /// Where a value would lie among even bins.
    [[nodiscard]] double place(double value) const { return (value - edges_[0]) * bins_per_unit_; }
    void find_reals(std::span<const double> values, std::int32_t* bins) const;

    DataType type_;
    std::vector<double> edges_;
    /// The same for integers, so that none is rounded across an edge.
    std::vector<Wide> whole_edges_;
    double bins_per_unit_;
    /// No edge's `place` is further from its number.
    double unevenness_ = 0;
};

}  // namespace hyperslab
