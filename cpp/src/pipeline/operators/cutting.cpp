#include <algorithm>
#include <cmath>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"

namespace hyperslab::pipeline {
namespace {

/// The window's extents, which are the last of depth, height and width, or more than those.
Extents crop_window(Inputs inputs) {
    if (inputs[1] != nullptr) {
        const Extents given = integers(*inputs[1], "crop");
        return inputs[1]->ndim() == 0 && inputs[0]->ndim() >= 2 ? Extents(2, given[0]) : given;
    }
    Extents window;
    for (const Sample* extent : inputs.subspan(2, 3)) {
        if (extent != nullptr) window.push_back(one_integer(*extent, "the crop's extent"));
    }
    return window;
}

/// D, H and W where the layout has them, else the leading axes.
std::vector<std::size_t> crop_axes(const Sample& data, std::size_t count) {
    if (count > data.ndim()) {
        throw std::invalid_argument(concat(
            "the window has ", count, " axes, but the sample's shape is ", to_string(data.shape)));
    }
    if (count > 0 && count <= 3 && count < data.ndim() &&
        data.layout.find('W') != std::string::npos) {
        return Axes{{}, std::string("DHW").substr(3 - count)}.resolve(data.ndim(), data.layout);
    }
    return Axes{}.resolve(count, "");
}

}  // namespace

Operator slice(Region region) {
    return {[region = std::move(region)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        cut(region.resolve(data.shape, data.layout, inputs[1], inputs[2]), data, inputs[3], task);
    }};
}

Operator crop(OutOfBounds policy, bool truncate) {
    return {[=](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Extents window = crop_window(inputs);
        const std::vector<std::size_t> axes = crop_axes(data, window.size());
        Box box{Extents(data.ndim(), 0), data.shape};
        for (std::size_t i = 0; i < axes.size(); ++i) {
            const std::size_t from_end = axes.size() - i;
            const Sample* given = from_end <= 3 ? inputs[8 - from_end] : nullptr;
            const double position = given != nullptr ? one_real(*given, "a crop position") : 0.5;
            if (!(position >= 0 && position <= 1) || window[i] < 0) {
                throw std::invalid_argument(concat(
                    "a window needs a position from 0 to 1 and an extent of at least 0, not ",
                    position, " and ", window[i]));
            }
            const double start = position * static_cast<double>(data.shape[axes[i]] - window[i]);
            box.start[axes[i]] = truncate ? static_cast<Index>(start) : std::llround(start);
            box.count[axes[i]] = window[i];
        }
        cut(fit(std::move(box), data.shape, policy), data, inputs[8], task);
    }};
}

BatchSummary largest_shape() {
    return {[](std::span<const Inputs> samples, Task& task) {
        Extents largest = samples.front()[0]->shape;
        for (const Inputs inputs : samples) {
            std::ranges::transform(largest, inputs[0]->shape, largest.begin(), std::ranges::max);
        }
        const Extents shape{static_cast<Index>(largest.size())};
        std::ranges::copy(std::as_bytes(std::span(largest)),
                          task.allocate(cell_type(Number::int64), shape).data);
    }};
}

Operator pad(Axes axes) {
    return {[axes = std::move(axes)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const std::vector<std::size_t> chosen = axes.resolve(data.ndim(), data.layout);
        const auto argument = [&](const Sample* input, std::string_view name, Index absent) {
            return per_axis(input != nullptr ? integers(*input, name) : Extents{absent},
                            chosen.size(), name);
        };
        const Extents largest = inputs[1] != nullptr ? integers(*inputs[1], "shape") : data.shape;
        const Extents wanted = argument(inputs[2], "shape", -1);
        const Extents align = argument(inputs[3], "align", 1);

        Box box{Extents(data.ndim(), 0), data.shape};
        for (std::size_t i = 0; i < chosen.size(); ++i) {
            if (align[i] < 1) {
                throw std::invalid_argument(concat("align must be positive, not ", align[i]));
            }
            Index& extent = box.count[chosen[i]];
            extent = std::max(extent, wanted[i] < 0 ? largest[chosen[i]] : wanted[i]);
            extent = (extent + align[i] - 1) / align[i] * align[i];
        }
        cut(box, data, inputs[4], task);
        task.result.unpadded = data.unpadded.empty() ? data.shape : data.unpadded;
    }};
}

}  // namespace hyperslab::pipeline
