#include <algorithm>
#include <cmath>
#include <utility>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/operators/statistics.hpp"

namespace hyperslab::pipeline {
namespace {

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
    return {data, std::move(chosen)};
}

/// One for each sample of (data, another statistic?).
std::vector<Reduction> batch_reductions(std::span<const Inputs> samples, const Axes& axes) {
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
    return all;
}

}  // namespace

Operator normalize(Normalization options) {
    return {[options = std::move(options)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Reduction reduction = reduction_of(data, options.axes, inputs.subspan(1, 2));
        if (inputs[1] != nullptr) reduction.check(*inputs[1], "mean");
        if (inputs[2] != nullptr) reduction.check(*inputs[2], "stddev");
        require_single(*inputs[3], "scale");
        require_single(*inputs[4], "shift");
        const Sample& result = task.allocate_like(cell_type(options.type), data);
        if (task.delegate({.operation = "normalize",
                           .axes = reduction.axes(),
                           .ddof = options.ddof,
                           .epsilon = options.epsilon})) {
            return;
        }

        const Statistic mean =
            inputs[1] != nullptr ? reduction.given(*inputs[1]) : mean_of({&reduction, 1});
        Statistic factor = inputs[2] != nullptr ? reduction.given(*inputs[2])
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
        reduction.walk(apply, &result);
    }};
}

BatchSummary batch_mean(Axes axes) {
    return {[axes = std::move(axes)](std::span<const Inputs> samples, Task& task) {
        const std::vector<Reduction> all = batch_reductions(samples, axes);
        const Sample& result = task.allocate(cell_type(Number::float64), all.front().shape());
        if (task.delegate({.operation = "batch mean", .axes = all.front().axes()})) return;
        store(mean_of(all), result);
    }};
}

BatchSummary batch_stddev(Axes axes, Index ddof) {
    return {[axes = std::move(axes), ddof](std::span<const Inputs> samples, Task& task) {
        const std::vector<Reduction> all = batch_reductions(samples, axes);
        const Sample& mean = *samples.front()[1];
        if (&mean != samples.back()[1]) {
            throw std::invalid_argument("with batch=True, mean must be a constant");
        }
        all.front().check(mean, "mean");
        const Sample& result = task.allocate(cell_type(Number::float64), all.front().shape());
        if (task.delegate({.operation = "batch stddev", .axes = all.front().axes(), .ddof = ddof}))
            return;
        store(stddev_of(all, all.front().given(mean), ddof), result);
    }};
}

}  // namespace hyperslab::pipeline
