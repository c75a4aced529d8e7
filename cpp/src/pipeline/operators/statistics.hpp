// Means and deviations over some axes of one or more samples, in doubles.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>

#include "pipeline/numbers.hpp"
#include "system/vectorised.hpp"

namespace hyperslab::pipeline {

/// One number for each cell of a `Reduction`'s shape.
using Statistic = std::vector<double>;

/// Consecutive cells of a sample, as doubles.
struct Run {
    std::span<double> values;
    /// The place of the first one's statistic.
    std::size_t statistic;
    /// They all share it; else each has the next.
    bool shared;
};

/// Which cells of a sample share a statistic.
class Reduction {
   public:
    /// Throws std::invalid_argument unless the cells are real numbers.
    Reduction(const Sample& data, std::vector<std::size_t> axes);

    [[nodiscard]] const std::vector<std::size_t>& axes() const { return axes_; }
    /// The sample's shape, with 1 on the reduced axes.
    [[nodiscard]] const Extents& shape() const { return shape_; }
    [[nodiscard]] Statistic zeros() const {
        return Statistic(static_cast<std::size_t>(cell_count(shape_)));
    }
    [[nodiscard]] Index group_size() const { return group_size_; }
    [[nodiscard]] const Sample& data() const { return data_; }

    /// Passes all cells to `visit`, and then stores them in `out` unless that is null.
    template <class Visit>
    void walk(const Visit& visit, const Sample* out = nullptr) const {
        vectorised([&] { walk_chunks(visit, out); });
    }

    /// Adds `term(value, place of its statistic)` of every cell to its sum.
    template <class Term>
    void add_up(Statistic& sums, const Term& term) const {
        walk([&](const Run& run) {
            const std::size_t count = run.values.size();
            if (!run.shared) {
                for (std::size_t i = 0; i < count; ++i) {
                    sums[run.statistic + i] += term(run.values[i], run.statistic + i);
                }
                return;
            }
            // Separate sums, since a compiler may not reorder a single one to vectorise it.
            std::array<double, 16> lanes{};
            std::size_t i = 0;
            for (; i + lanes.size() <= count; i += lanes.size()) {
                for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
                    lanes[lane] += term(run.values[i + lane], run.statistic);
                }
            }
            for (; i < count; ++i) lanes[0] += term(run.values[i], run.statistic);
            sums[run.statistic] += std::accumulate(lanes.begin(), lanes.end(), 0.0);
        });
    }

    /// Throws std::invalid_argument unless the argument is numbers that broadcast to `shape()`.
    void check(const Sample& argument, std::string_view name) const;
    /// Such an argument's values.
    [[nodiscard]] Statistic given(const Sample& argument) const;

   private:
    template <class Visit>
    void walk_chunks(const Visit& visit, const Sample* out) const {
        const Number type = number_of(data_.type);
        const Loop inner = loops_.front();
        std::array<std::size_t, max_ndim> counters{};
        std::size_t row = 0;
        std::array<double, chunk_cells> chunk;
        for (std::size_t first = 0, cells = data_.cells(); first < cells; first += chunk_cells) {
            const std::size_t count = std::min(chunk_cells, cells - first);
            convert(data_.data + first * data_.cell_bytes(), type, chunk.data(), Number::float64,
                    count);
            for (std::size_t done = 0; done < count;) {
                const std::size_t length = std::min(count - done, inner.count - counters[0]);
                visit(Run{
                    {&chunk[done], length}, row + counters[0] * inner.stride, inner.stride == 0});
                done += length;
                counters[0] += length;
                if (counters[0] < inner.count) continue;
                counters[0] = 0;
                for (std::size_t loop = 1; loop < loops_.size(); ++loop) {
                    row += loops_[loop].stride;
                    if (++counters[loop] < loops_[loop].count) break;
                    row -= std::exchange(counters[loop], 0) * loops_[loop].stride;
                }
            }
            if (out == nullptr) continue;
            convert(chunk.data(), Number::float64, out->data + first * out->cell_bytes(),
                    number_of(out->type), count);
        }
    }

    struct Loop {
        std::size_t count;
        std::size_t stride;  ///< among the statistics; 0 on a reduced axis
    };
    const Sample& data_;
    std::vector<std::size_t> axes_;
    Extents shape_;
    Index group_size_ = 1;
    std::vector<Loop> loops_;
};

/// Converts them to the cells of a result, which has as many.
inline void store(const Statistic& values, const Sample& result) {
    convert(values.data(), Number::float64, result.data, number_of(result.type), values.size());
}

Statistic mean_of(std::span<const Reduction> samples);
/// 0 unless there are more cells than `ddof`.
Statistic stddev_of(std::span<const Reduction> samples, const Statistic& mean, Index ddof);

}  // namespace hyperslab::pipeline
