#include "pipeline/region.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "hyperslab/error.hpp"
#include "pipeline/numbers.hpp"
#include "pipeline/pieces.hpp"

namespace hyperslab::pipeline {
namespace {

/// The coordinates that an argument gives for `axes`, as reals.
std::vector<double> coordinates(const Sample& argument, Region::Scale scale, ExtentsView shape,
                                const std::vector<std::size_t>& axes, std::string_view name) {
    std::vector<double> values = per_axis(reals(argument), axes.size(), name);
    if (scale == Region::Scale::relative ||
        (scale == Region::Scale::by_type && is_real(number_of(argument.type)))) {
        for (std::size_t i = 0; i < axes.size(); ++i) {
            values[i] *= static_cast<double>(shape[axes[i]]);
        }
    }
    return values;
}

Index nearest(double coordinate) {
    if (!(std::abs(coordinate) < 0x1p60)) {
        throw std::invalid_argument(concat("a region cannot have the coordinate ", coordinate));
    }
    return std::llround(coordinate);
}

Box clipped(Box box, ExtentsView shape) {
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        const Index end = std::clamp<Index>(box.start[axis] + box.count[axis], 0, shape[axis]);
        box.start[axis] = std::clamp<Index>(box.start[axis], 0, shape[axis]);
        box.count[axis] = end - box.start[axis];
    }
    return box;
}

/// Fills the slabs of `out` that lie around `inside`.
void fill_around(const Box& box, const Box& inside, Bytes& cell, ArrayView out) {
    const ArrayView repeated{cell.data(), Extents(box.ndim(), 0)};
    if (inside.size() == 0) return copy_array(repeated, out, box.count, cell.size());
    Extents slab = box.count;
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        const Index before = inside.start[axis] - box.start[axis];
        slab[axis] = before;
        copy_array(repeated, out, slab, cell.size());
        out.data += before * out.strides[axis];
        slab[axis] = box.count[axis] - before - inside.count[axis];
        copy_array(repeated, {out.data + inside.count[axis] * out.strides[axis], out.strides}, slab,
                   cell.size());
        slab[axis] = inside.count[axis];
    }
}

/// Allocates `box`, and fills what lies outside of `inside`.
void allocate_padded(const Box& box, const Box& inside, const CellType& type, Bytes fill,
                     Task& task) {
    const Sample& result = task.allocate(type, box.count);
    if (task.on_device) {
        result.recipe->fill = std::move(fill);
    } else if (!fill.empty()) {
        fill_around(box, inside, fill, result.view());
    }
}

Bytes padding_cell(const Box& box, const Box& inside, const Sample* fill, const CellType& type) {
    if (inside == box) return {};
    checked_bytes(type, box.count);
    return box.size() == 0 ? Bytes() : to_cell(fill, type);
}

}  // namespace

std::vector<std::size_t> Axes::resolve(std::size_t ndim, const std::string& layout) const {
    std::vector<std::size_t> axes(all() ? ndim : 0);
    std::iota(axes.begin(), axes.end(), 0);
    const auto add = [&axes](std::size_t axis) {
        if (std::ranges::count(axes, axis) > 0) {
            throw std::invalid_argument(concat("axis ", axis, " is named twice"));
        }
        axes.push_back(axis);
    };
    const auto count = static_cast<Index>(ndim);
    for (const Index number : numbers) {
        if (number < -count || number >= count) {
            throw std::invalid_argument(
                concat("there is no axis ", number, " in a sample of ", ndim, " axes"));
        }
        add(static_cast<std::size_t>(number < 0 ? number + count : number));
    }
    for (const char letter : letters) {
        if (layout.find(letter) == std::string::npos) {
            throw std::invalid_argument(concat("there is no axis '", std::string(1, letter),
                                               "' in the layout '", layout, "'"));
        }
        add(layout.find(letter));
    }
    return axes;
}

Box fit(Box box, ExtentsView shape, OutOfBounds policy) {
    if (policy == OutOfBounds::pad) return box;
    Box inside = clipped(box, shape);
    if (policy == OutOfBounds::error && inside != box) {
        throw std::invalid_argument(
            concat("the region ", to_string(box), " is out of bounds for the shape ",
                   to_string(shape), "; out_of_bounds_policy may be 'pad' or 'trim_to_shape'"));
    }
    return inside;
}

Box Region::resolve(ExtentsView shape, const std::string& layout, const Sample* start,
                    const Sample* end) const {
    Box box{Extents(shape.size(), 0), Extents(shape.begin(), shape.end())};
    if (start == nullptr && end == nullptr) return box;

    const std::vector<std::size_t> chosen = axes.resolve(shape.size(), layout);
    std::vector<double> starts(chosen.size());
    std::vector<double> ends;
    if (start != nullptr) {
        starts = coordinates(*start, start_scale, shape, chosen, "the region's start");
    }
    if (end != nullptr) {
        ends = coordinates(*end, end_scale, shape, chosen,
                           end_is_shape ? "the region's shape" : "the region's end");
    }
    for (std::size_t i = 0; i < chosen.size(); ++i) {
        const std::size_t axis = chosen[i];
        const Index first = nearest(starts[i]);
        const Index last =
            end == nullptr ? shape[axis] : nearest(ends[i] + (end_is_shape ? starts[i] : 0));
        if (last < first) {
            throw std::invalid_argument(concat("on axis ", axis, " the region ends at ", last,
                                               ", before its start at ", first));
        }
        box.start[axis] = first;
        box.count[axis] = last - first;
    }
    return fit(std::move(box), shape, policy);
}

void cut(const Box& box, ExtentsView shape, CellType type, const Sample* fill, Task& task,
         const BoxReader& read) {
    const bool swapped = std::exchange(type.data.swapped, false) && type.descr.empty();
    const std::size_t unit_bytes =
        type.data.size_bytes / (type.data.kind == DataType::Kind::complex ? 2 : 1);
    const Box inside = clipped(box, shape);
    Bytes cell = padding_cell(box, inside, fill, type);
    if (swapped) swap_bytes(cell, unit_bytes);
    allocate_padded(box, inside, type, std::move(cell), task);
    const Sample& result = task.result;
    if (result.size_bytes() == 0) return;
    if (inside.size() > 0) {
        ArrayView out = result.view();
        for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
            out.data += (inside.start[axis] - box.start[axis]) * out.strides[axis];
        }
        read(inside, out);
    }
    if (swapped) swap_bytes({result.data, result.size_bytes()}, unit_bytes);
}

void cut(const Box& box, const Sample& sample, const Sample* fill, Task& task) {
    task.result.layout = sample.layout;
    Piece piece{0, cell_strides(sample.shape), clipped(box, sample.shape)};
    allocate_padded(box, piece.box, sample.type, padding_cell(box, piece.box, fill, sample.type),
                    task);
    if (piece.box.size() == 0) return;
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        piece.offset += piece.box.start[axis] * piece.strides[axis];
        piece.box.start[axis] -= box.start[axis];
    }
    put_piece(sample, std::move(piece), task);
}

}  // namespace hyperslab::pipeline
