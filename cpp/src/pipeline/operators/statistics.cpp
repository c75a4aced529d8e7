#include "pipeline/operators/statistics.hpp"

#include <cmath>
#include <functional>

#include "hyperslab/error.hpp"

namespace hyperslab::pipeline {
namespace {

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

}  // namespace

Reduction::Reduction(const Sample& data, std::vector<std::size_t> axes)
    : data_(data), axes_(std::move(axes)), shape_(data.shape) {
    number_of(data.type);
    for (const std::size_t axis : axes_) {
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

void Reduction::check(const Sample& argument, std::string_view name) const {
    number_of(argument.type);
    const auto fits = [](Index extent, Index own) { return extent == 1 || extent == own; };
    if (argument.ndim() > shape_.size() ||
        !std::equal(argument.shape.rbegin(), argument.shape.rend(), shape_.rbegin(), fits)) {
        throw std::invalid_argument(concat(name, " has the shape ", to_string(argument.shape),
                                           ", which does not broadcast to ", to_string(shape_)));
    }
}

Statistic Reduction::given(const Sample& argument) const {
    Statistic values = reals(argument);
    const Sample converted{cell_type(Number::float64),
                           argument.shape,
                           reinterpret_cast<std::byte*>(values.data()),
                           {},
                           {},
                           {}};
    Statistic all = zeros();
    copy_array(broadcast(converted, shape_), ArrayView::dense(all.data(), shape_, sizeof(double)),
               shape_, sizeof(double));
    return all;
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

}  // namespace hyperslab::pipeline
