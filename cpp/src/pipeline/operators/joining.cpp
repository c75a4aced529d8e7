// Operators that add or remove axes, or join samples along one.
#include <algorithm>

#include "hyperslab/error.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/pieces.hpp"

namespace hyperslab::pipeline {
namespace {

/// `values` with the i-th of `added` at the place `axes[i]` of the result.
template <class Sequence>
Sequence with_axes(const Sequence& values, const std::vector<std::size_t>& axes,
                   const Sequence& added) {
    Sequence result;
    auto old = values.begin();
    for (std::size_t axis = 0; axis < values.size() + axes.size(); ++axis) {
        const auto found = std::ranges::find(axes, axis);
        result.push_back(found != axes.end() ? added[found - axes.begin()] : *old++);
    }
    return result;
}

/// The layout with new axes, or none unless all have letters.
std::string longer_layout(const Sample& data, const std::vector<std::size_t>& axes,
                          const std::string& letters) {
    const bool named = data.layout.size() == data.ndim() && letters.size() == axes.size();
    return named ? with_axes(data.layout, axes, letters) : "";
}

CellType joined_type(Inputs inputs) {
    CellType type = inputs[0]->type;
    for (const Sample* input : inputs) {
        if (input->type == type) continue;
        type = cell_type(promote(number_of(type), number_of(input->type)));
    }
    return type;
}

/// `shapes` are those of the inputs, with the axis.
Sample& join_along(Inputs inputs, const std::vector<Extents>& shapes, std::size_t axis,
                   Task& task) {
    Extents shape = shapes[0];
    for (std::size_t i = 1; i < shapes.size(); ++i) {
        Extents other = shapes[i];
        if (axis < other.size()) other[axis] = shapes[0][axis];
        if (other != shapes[0]) {
            throw std::invalid_argument(concat("the shapes ", to_string(inputs[0]->shape), " and ",
                                               to_string(inputs[i]->shape),
                                               " cannot be joined along axis ", axis));
        }
        if (__builtin_add_overflow(shape[axis], shapes[i][axis], &shape[axis])) {
            throw std::invalid_argument("the joined axis is too long");
        }
    }
    Sample& result = task.allocate(joined_type(inputs), shape);
    Index start = 0;
    for (std::size_t i = 0; i < shapes.size(); ++i) {
        Piece piece = Piece::dense(shapes[i]);
        piece.box.start[axis] = start;
        start += shapes[i][axis];
        put_piece(*inputs[i], std::move(piece), task);
    }
    return result;
}

}  // namespace

Operator stack(Index axis, std::string letter) {
    return {[axis, letter = std::move(letter)](Inputs inputs, Task& task) {
        const Sample& first = *inputs[0];
        const std::vector<std::size_t> added = Axes{{axis}, {}}.resolve(first.ndim() + 1, "");
        std::vector<Extents> shapes;
        for (const Sample* input : inputs) {
            // One with another number of axes gets a shape that fits no other.
            shapes.push_back(input->ndim() == first.ndim() ? with_axes(input->shape, added, {1})
                                                           : Extents());
        }
        Sample& result = join_along(inputs, shapes, added[0], task);
        result.layout = longer_layout(first, added, letter);
        const auto alike = [&](const Sample* input) { return input->unpadded == first.unpadded; };
        if (!first.unpadded.empty() && std::ranges::all_of(inputs, alike)) {
            result.unpadded = with_axes(first.unpadded, added, {std::ssize(inputs)});
        }
    }};
}

Operator concatenate(Axes axis) {
    return {[axis = std::move(axis)](Inputs inputs, Task& task) {
        const Sample& first = *inputs[0];
        std::vector<Extents> shapes;
        for (const Sample* input : inputs) shapes.push_back(input->shape);
        const std::size_t along = axis.resolve(first.ndim(), first.layout).at(0);
        join_along(inputs, shapes, along, task).layout = first.layout;
    }};
}

Operator expand_dims(Extents axes, std::string letters) {
    if (!letters.empty() && letters.size() != axes.size()) {
        throw std::invalid_argument("new_axis_names needs one letter for each new axis");
    }
    return {[axes = Axes{std::move(axes), {}, true}, letters = std::move(letters)](Inputs inputs,
                                                                                   Task& task) {
        const Sample& data = *inputs[0];
        const std::vector<std::size_t> added = axes.resolve(data.ndim() + axes.numbers.size(), "");
        const Extents ones(added.size(), 1);
        Sample& result =
            make_from_piece(data, Piece::dense(with_axes(data.shape, added, ones)), task);
        result.layout = longer_layout(data, added, letters);
        if (!data.unpadded.empty()) result.unpadded = with_axes(data.unpadded, added, ones);
    }};
}

Operator squeeze(Axes axes) {
    return {[axes = std::move(axes)](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        std::vector<std::size_t> removed = axes.resolve(data.ndim(), data.layout);
        const auto is_long = [&](std::size_t axis) { return data.shape[axis] != 1; };
        if (axes.all()) std::erase_if(removed, is_long);
        if (const auto found = std::ranges::find_if(removed, is_long); found != removed.end()) {
            throw std::invalid_argument(concat("axis ", *found, " of the shape ",
                                               to_string(data.shape), " has no extent of 1"));
        }
        Sample& result =
            make_from_piece(data, Piece::dense(without_axes(data.shape, removed)), task);
        result.layout = without_axes(data.layout, removed);
        result.unpadded = without_axes(data.unpadded, removed);
    }};
}

}  // namespace hyperslab::pipeline
