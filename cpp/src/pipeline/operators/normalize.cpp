#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"
#include "system/vectorised.hpp"

namespace hyperslab::pipeline {
namespace {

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
    Reduction(const Sample& data, const std::vector<std::size_t>& axes)
        : data_(data), shape_(data.shape) {
        for (const std::size_t axis : axes) {
            group_size_ *= shape_[axis];
            shape_[axis] = 1;
        }
        // Neighbouring axes of one kind merge, fastest first.
        std::size_t stride = 1;
        for (std::size_t axis = data.ndim(); axis-- > 0;) {
            const auto count = static_cast<std::size_t>(data.shape[axis]);
            if (count == 1) continue;
            const bool reduced = shape_[axis] == 1;
            if (loops_.empty() || (loops_.back().stride == 0) != reduced) {
                loops_.push_back({1, reduced ? 0 : stride});
            }
            loops_.back().count *= count;
            if (!reduced) stride *= count;
        }
        if (loops_.empty()) loops_.push_back({1, 0});
    }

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

    /// An argument that broadcasts to `shape()`.
    [[nodiscard]] Statistic given(const Sample& argument, std::string_view name) const {
        Statistic values = reals(argument);
        const auto fits = [](Index extent, Index own) { return extent == 1 || extent == own; };
        if (argument.ndim() > shape_.size() ||
            !std::equal(argument.shape.rbegin(), argument.shape.rend(), shape_.rbegin(), fits)) {
            throw std::invalid_argument(concat(name, " has the shape ", to_string(argument.shape),
                                               ", which does not broadcast to ",
                                               to_string(shape_)));
        }
        const Sample converted{cell_type(Number::float64),
                               argument.shape,
                               reinterpret_cast<std::byte*>(values.data()),
                               {},
                               {},
                               {}};
        Statistic all = zeros();
        copy_array(broadcast(converted, shape_),
                   ArrayView::dense(all.data(), shape_, sizeof(double)), shape_, sizeof(double));
        return all;
    }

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
    Extents shape_;
    Index group_size_ = 1;
    std::vector<Loop> loops_;
};

/// Unless they are named, the reduced axes are those along which no given statistic varies.
Reduction reduction_of(const Sample& data, const Axes& axes, Inputs statistics) {
    std::vector<std::size_t> chosen = axes.resolve(data.ndim(), data.layout);
    for (const Sample* given : statistics) {
        if (given == nullptr || !axes.all()) continue;
        std::erase_if(chosen, [&](std::size_t axis) {
            const std::size_t from_end = data.ndim() - axis;
            return from_end <= given->ndim() && given->shape[given->ndim() - from_end] != 1;
        });
    }
    return {data, chosen};
}

/// The sums of `term` over all samples, divided by their cells less `ddof`.
template <class Term>
Statistic average(std::span<const Reduction> samples, Index ddof, const Term& term) {
    Statistic sums = samples.front().zeros();
    Index count = -ddof;
    for (const Reduction& sample : samples) {
        sample.add_up(sums, term);
        count += sample.group_size();
    }
    for (double& sum : sums) sum = count > 0 ? sum / static_cast<double>(count) : 0;
    return sums;
}

Statistic mean_of(std::span<const Reduction> samples) {
    Statistic mean = average(samples, 0, [](double value, std::size_t /*place*/) { return value; });
    if (samples.front().data().cell_bytes() < sizeof(double)) return mean;
    // Sums of such cells are rounded, which would give constant data a variance to divide by.
    const Statistic error =
        average(samples, 0, [&](double value, std::size_t place) { return value - mean[place]; });
    std::ranges::transform(mean, error, mean.begin(), std::plus{});
    return mean;
}

Statistic stddev_of(std::span<const Reduction> samples, const Statistic& mean, Index ddof) {
    Statistic values = average(samples, ddof, [&mean](double value, std::size_t place) {
        return (value - mean[place]) * (value - mean[place]);
    });
    for (double& value : values) value = std::sqrt(value);
    return values;
}

/// A summary of (data, another statistic?), from `statistic(reductions, inputs)`.
template <class Compute>
BatchSummary batch_statistic(Axes axes, Compute statistic) {
    return {[axes = std::move(axes), statistic](std::span<const Inputs> samples, Task& task) {
        std::vector<Reduction> all;
        for (const Inputs inputs : samples) {
            all.push_back(reduction_of(*inputs[0], axes, inputs.subspan(1)));
            if (all.back().shape() != all.front().shape()) {
                throw std::invalid_argument(
                    concat("with batch=True, the axes that are not reduced must agree, but the "
                           "shapes are ",
                           to_string(samples[0][0]->shape), " and ", to_string(inputs[0]->shape)));
            }
        }
        const Statistic values = statistic(all, samples);
        std::ranges::copy(std::as_bytes(std::span(values)),
                          task.allocate(cell_type(Number::float64), all.front().shape()).data);
    }};
}

}  // namespace

Operator normalize(Normalization options) {
    return {[options = std::move(options)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Reduction reduction = reduction_of(data, options.axes, inputs.subspan(1, 2));
        const Statistic mean =
            inputs[1] != nullptr ? reduction.given(*inputs[1], "mean") : mean_of({&reduction, 1});
        Statistic factor = inputs[2] != nullptr ? reduction.given(*inputs[2], "stddev")
                                                : stddev_of({&reduction, 1}, mean, options.ddof);
        const double scale = one_real(*inputs[3], "scale");
        const double shift = one_real(*inputs[4], "shift");
        for (double& value : factor) {
            const double stddev = std::sqrt(value * value + options.epsilon);
            value = stddev == 0 ? 0 : scale / stddev;
        }

        const auto apply = [&, shift](const Run& run) {
            const double* means = &mean[run.statistic];
            const double* factors = &factor[run.statistic];
            if (run.shared) {
                const auto one = [mean = *means, factor = *factors, shift](double value) {
                    return (value - mean) * factor + shift;
                };
                std::ranges::transform(run.values, run.values.begin(), one);
            } else {
                for (double& value : run.values) value = (value - *means++) * *factors++ + shift;
            }
        };
        reduction.walk(apply, &task.allocate_like(cell_type(options.type), data));
    }};
}

BatchSummary batch_mean(Axes axes) {
    return batch_statistic(std::move(axes),
                           [](const auto& all, auto /*samples*/) { return mean_of(all); });
}

BatchSummary batch_stddev(Axes axes, Index ddof) {
    return batch_statistic(
        std::move(axes), [ddof](const auto& all, std::span<const Inputs> samples) {
            if (samples.front()[1] != samples.back()[1]) {
                throw std::invalid_argument("with batch=True, mean must be a constant");
            }
            return stddev_of(all, all.front().given(*samples.front()[1], "mean"), ddof);
        });
}

}  // namespace hyperslab::pipeline
