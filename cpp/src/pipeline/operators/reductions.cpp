#include <algorithm>
#include <cmath>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/operators/statistics.hpp"
#include "reduce/axis_reducer.hpp"

namespace hyperslab::pipeline {
namespace {

Number reduced_type(Op op, Number stored) {
    if (is_real(stored) || op == Op::min || op == Op::max) return stored;
    if (op != Op::sum) return Number::float32;
    return stored >= Number::uint8 ? Number::uint64 : Number::int64;
}

const Sample& allocate_reduced(const Reduction& reduction, bool keep_dims, Number type,
                               Task& task) {
    const std::vector<std::size_t> removed =
        keep_dims ? std::vector<std::size_t>() : reduction.axes();
    task.result.layout = without_axes(reduction.data().layout, removed);
    return task.allocate(cell_type(type), without_axes(reduction.shape(), removed));
}

}  // namespace

Operator reduction(const std::string& name, Axes axes, bool keep_dims, std::optional<Number> type) {
    const Op op = op_named(name);
    return {[=, axes = std::move(axes)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Reduction groups(data, axes.resolve(data.ndim(), data.layout));
        if (groups.group_size() == 0 && (op == Op::min || op == Op::max)) {
            throw std::invalid_argument(
                concat("a sample of shape ", to_string(data.shape), " has no ", name));
        }
        const Number natural = reduced_type(op, number_of(data.type));
        const Sample& result = allocate_reduced(groups, keep_dims, type.value_or(natural), task);
        if (task.delegate({.operation = name, .axes = groups.axes()})) return;

        Grouping grouping;
        for (const Index extent : data.shape) grouping.push_back(AxisGroups::runs(extent));
        for (const std::size_t axis : groups.axes()) {
            grouping[axis] = AxisGroups::all(data.shape[axis]);
        }
        AxisReducer::make({.op = op,
                           .type = data.type.data,
                           .grouping = std::move(grouping),
                           .result = result.data,
                           .result_type = result.type.data,
                           .slots = 1})
            ->reduce_whole({data.data, data.size_bytes()});
    }};
}

Operator std_dev(Axes axes, bool keep_dims, Index ddof) {
    return {[=, axes = std::move(axes)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Sample* const given = inputs[1];
        const Reduction groups(data, axes.resolve(data.ndim(), data.layout));
        if (given != nullptr && given->cells() != 1 && given->shape != groups.shape() &&
            given->shape != without_axes(groups.shape(), groups.axes())) {
            throw std::invalid_argument(concat("mean has the shape ", to_string(given->shape),
                                               ", and is neither one value nor one for each of ",
                                               to_string(groups.shape())));
        }
        const Sample& result =
            allocate_reduced(groups, keep_dims, reduced_type(Op::std, number_of(data.type)), task);
        if (task.delegate({.operation = "std_dev", .axes = groups.axes(), .ddof = ddof})) return;

        Statistic mean = given != nullptr ? reals(*given) : mean_of({&groups, 1});
        if (mean.size() == 1) mean = Statistic(result.cells(), mean[0]);
        store(groups.group_size() > ddof ? stddev_of({&groups, 1}, mean, ddof)
                                         : Statistic(result.cells(), NAN),
              result);
    }};
}

}  // namespace hyperslab::pipeline
