#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "hyperslab/stats.hpp"
#include "number/dispatch.hpp"
#include "reduce/reducer.hpp"

namespace hyperslab {

/// What `Stats` needs to know of some numbers, in a form that can be merged.
struct Summary {
    Index count = 0;
    Index nans = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double sum = 0;
    /// What rounding took from `sum`.
    double sum_error = 0;
    /// The sum of the squared distances from the mean.
    long double spread = 0;
    /// For integers, which a double may not hold.
    Wide exact_min = Wide{1} << 64;
    Wide exact_max = -(Wide{1} << 64);
    Wide exact_sum = 0;

    [[nodiscard]] long double total() const {
        return std::isfinite(sum) ? static_cast<long double>(sum) + sum_error : sum;
    }
    [[nodiscard]] long double mean() const { return total() / static_cast<long double>(count); }
    [[nodiscard]] bool of_integers() const { return exact_min <= exact_max; }
    void merge(const Summary& other);
    [[nodiscard]] Stats stats() const;
};

/// Summarizes each column.
class Summarizer final : public Reducer {
   public:
    explicit Summarizer(std::vector<DataType> types)
        : Reducer(std::move(types), false), slots_(slots), summaries_(this->types().size()) {}

    void add(std::size_t slot, const Tile& tile) override;
    void settle(std::size_t slot) override;
    void finish(const Communicator& comm) override;
    [[nodiscard]] const std::vector<Summary>& summaries() const { return summaries_; }

   private:
    std::vector<std::vector<Summary>> slots_;
    std::vector<Summary> summaries_;
};

}  // namespace hyperslab
