#include <algorithm>
#include <cmath>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/pieces.hpp"

namespace hyperslab::pipeline {
namespace {

/// The layout of a sample, or that of an image or a volume if it has none.
std::string image_layout(const Sample& data) {
    static const std::array<std::string, 5> usual{"", "W", "HW", "HWC", "DHWC"};
    return data.layout.empty() && data.ndim() < usual.size() ? usual[data.ndim()] : data.layout;
}

template <class Sequence>
Sequence permuted(const Sequence& values, const std::vector<std::size_t>& order) {
    Sequence result = values;
    for (std::size_t i = 0; i < values.size(); ++i) result[i] = values[order[i]];
    return result;
}

/// -1 for a negative factor.
Extents scaled_shape(const Sample& data, const Sample& factors) {
    Extents shape;
    for (const double factor : reals(factors)) {
        const std::size_t axis = shape.size();
        const double extent =
            axis < data.ndim() ? factor * static_cast<double>(data.shape[axis]) : NAN;
        if (!(factor < 0 || extent < 0x1p60)) {
            throw std::invalid_argument(concat("rel_shape does not fit axis ", axis,
                                               " of the shape ", to_string(data.shape)));
        }
        shape.push_back(factor < 0 ? -1 : std::llround(extent));
    }
    return shape;
}

/// Replaces one negative extent with what the others leave.
Extents completed_shape(const Sample& data, const Extents& wanted) {
    Extents shape = wanted;
    const auto cells = static_cast<Index>(data.cells());
    const auto open = std::ranges::find_if(shape, [](Index extent) { return extent < 0; });
    if (open != shape.end()) *open = 1;
    checked_bytes(data.type, shape);
    if (open != shape.end() && cell_count(shape) > 0) *open = cells / cell_count(shape);
    if (cell_count(shape) != cells) {
        throw std::invalid_argument(concat("cannot reshape a sample of shape ",
                                           to_string(data.shape), " to ", to_string(wanted)));
    }
    return shape;
}

struct Range {
    Index start;
    Index count;
    Index step;
};

/// Python's `slice.indices`, for the inputs (start?, stop?, step?).
Range resolve_slice(Inputs bounds, Index extent) {
    const Index step = bounds[2] != nullptr ? one_integer(*bounds[2], "a slice's step") : 1;
    if (step == 0) throw std::invalid_argument("a slice's step cannot be zero");
    const Index low = step > 0 ? 0 : -1;
    const Index high = extent + low;
    const auto bound = [&](const Sample* given, Index absent) {
        if (given == nullptr) return absent;
        const Index value = one_integer(*given, "a slice's bound");
        return std::clamp(value < 0 ? value + extent : value, low, high);
    };
    const Index start = bound(bounds[0], step > 0 ? low : high);
    const Index stop = bound(bounds[1], step > 0 ? high : low);
    const Index distance = step > 0 ? stop - start : start - stop;
    if (distance <= 0) return {0, 0, 1};
    const Index count = (distance - 1) / std::abs(step) + 1;
    return {start, count, count > 1 ? step : 1};
}

Index resolve_index(const Sample& given, Index extent) {
    const Index index = one_integer(given, "an index");
    if (index < -extent || index >= extent) {
        throw std::invalid_argument(
            concat("index ", index, " is out of bounds for an axis of size ", extent));
    }
    return index < 0 ? index + extent : index;
}

}  // namespace

Operator flip(Axes axes) {
    return {[axes = std::move(axes)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        Piece from = Piece::dense(data.shape);
        const auto flip_where = [&](const std::vector<std::size_t>& chosen, const Sample& flags) {
            const std::vector<double> when = per_axis(reals(flags), chosen.size(), "when");
            for (std::size_t i = 0; i < chosen.size(); ++i) {
                if (when[i] == 0 || data.cells() == 0) continue;
                Index& stride = from.strides[chosen[i]];
                from.offset += (data.shape[chosen[i]] - 1) * stride;
                stride = -stride;
            }
        };
        if (inputs[1] != nullptr) flip_where(axes.resolve(data.ndim(), data.layout), *inputs[1]);
        for (std::size_t i = 0; i < 3; ++i) {
            const Sample* flag = inputs[2 + i];
            if (flag == nullptr || one_real(*flag, "a flip's flag") == 0) continue;
            flip_where(Axes{{}, {"DHW"[i]}}.resolve(data.ndim(), image_layout(data)), *flag);
        }
        task.result.layout = data.layout;
        make_from_piece(data, std::move(from), task);
    }};
}

Operator transpose(Extents order, bool move_letters, std::optional<std::string> layout) {
    return {[axes = Axes{std::move(order), {}}, move_letters, layout = std::move(layout)](
                Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        std::vector<std::size_t> chosen = axes.resolve(data.ndim(), "");
        if (axes.all()) std::ranges::reverse(chosen);
        if (chosen.size() != data.ndim()) {
            throw std::invalid_argument(concat("perm has ", chosen.size(),
                                               " axes, but the sample's shape is ",
                                               to_string(data.shape)));
        }
        Piece from{
            0, permuted(cell_strides(data.shape), chosen), {{}, permuted(data.shape, chosen)}};
        make_from_piece(data, std::move(from), task);
        task.result.set_layout(
            layout.value_or(move_letters ? permuted(data.layout, chosen) : data.layout));
        task.result.unpadded = permuted(data.unpadded, chosen);
    }};
}

Operator reshape(std::optional<std::string> layout) {
    return {[layout = std::move(layout)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        Extents shape = data.shape;
        if (inputs[1] != nullptr) shape = completed_shape(data, integers(*inputs[1], "shape"));
        if (inputs[2] != nullptr) shape = completed_shape(data, scaled_shape(data, *inputs[2]));
        Sample& result = make_from_piece(data, Piece::dense(shape), task);
        result.set_layout(layout.value_or(result.ndim() == data.ndim() ? data.layout : ""));
        if (shape == data.shape) result.unpadded = data.unpadded;
    }};
}

Operator upload() {
    return {[](Inputs inputs, Task& task) { task.allocate_like(inputs[0]->type, *inputs[0]); }};
}

Operator subscript(std::string items) {
    if (items.find('.') == std::string::npos) items += '.';
    const auto indexed =
        static_cast<std::size_t>(std::ranges::count(items, 'i') + std::ranges::count(items, ':'));
    return {[items = std::move(items), indexed](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        if (indexed > data.ndim()) {
            throw std::invalid_argument(concat("too many indices: ", indexed,
                                               " for a sample of shape ", to_string(data.shape)));
        }
        const Extents strides = cell_strides(data.shape);
        Piece from;
        Extents& shape = from.box.count;
        std::string layout;
        std::size_t axis = 0;
        const auto keep = [&](const Range& range) {
            from.offset += range.start * strides[axis];
            from.strides.push_back(range.step * strides[axis]);
            shape.push_back(range.count);
            if (!data.layout.empty()) layout += data.layout[axis];
            ++axis;
        };
        Inputs rest = inputs.subspan(1);
        for (const char item : items) {
            if (item == 'i') {
                const Index index = resolve_index(*rest[0], data.shape[axis]);
                from.offset += index * strides[axis];
                ++axis;
                rest = rest.subspan(1);
            } else if (item == ':') {
                keep(resolve_slice(rest, data.shape[axis]));
                rest = rest.subspan(3);
            } else if (item == 'n') {
                from.strides.push_back(0);
                shape.push_back(1);
            } else {
                for (std::size_t i = indexed; i < data.ndim(); ++i) keep({0, data.shape[axis], 1});
            }
        }
        if (layout.size() == shape.size()) task.result.layout = layout;
        make_from_piece(data, std::move(from), task);
    }};
}

}  // namespace hyperslab::pipeline
