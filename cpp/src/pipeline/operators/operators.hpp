// The operators that transform samples. Each comment ends with the inputs, optional ones marked
// "?". hyperslab.fn documents what they mean. All but the random ones can run on a device, where
// they see the cells of none of their operands: the data, and what is computed with it.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "pipeline/numbers.hpp"
#include "pipeline/region.hpp"

namespace hyperslab::pipeline {

// Cutting and padding.

/// (data, start?, end?, fill?)
Operator slice(Region region);
/// A window whose position is a fraction of the room that it has.
/// (data, window?, depth?, height?, width?, z?, y?, x?, fill?)
Operator crop(OutOfBounds policy, bool truncate);
/// The largest extent on each axis. (data)
BatchSummary largest_shape();
/// Extents of -1 stand for the largest. (data, largest?, shape?, align?, fill?)
Operator pad(Axes axes);

// Rearranging.

/// Flips the given axes, and the axes D, H and W, each if its flag is set.
/// (data, flags of the axes?, depthwise?, vertical?, horizontal?)
Operator flip(Axes axes);
/// An empty `order` reverses the axes. A `layout` replaces the letters, moved or not. (data)
Operator transpose(Extents order, bool move_letters, std::optional<std::string> layout);
/// Without a `layout`, it stays if the ndim does. (data, shape?, relative shape?)
Operator reshape(std::optional<std::string> layout);
/// NumPy's basic indexing. `items` has a letter for each: 'i' an integer, ':' a slice, 'n' a new
/// axis, '.' the ellipsis. (data, then an index for each 'i' and start?, stop?, step? for each ':')
Operator subscript(std::string items);
/// The same sample on a device, without a recipe: the caller copies the cells. (data)
Operator upload();

// Adding and removing axes.

/// Along a new axis, which `letter` names if it is not empty. (data...)
Operator stack(Index axis, std::string letter);
/// Along the one axis. (data...)
Operator concatenate(Axes axis);
/// `axes` count in the result, and `letters` is empty or names them. (data)
Operator expand_dims(Extents axes, std::string letters);
/// All axes stand for those of extent 1. (data)
Operator squeeze(Axes axes);

// Computing.

/// (data)
Operator cast(Number type);
/// `symbol` is Python's operator, "neg", "abs", "log", "exp", "sqrt", "minimum" or "maximum". An
/// operand that is a Python float is `weak`: it keeps its precision, but promotes as a float32.
/// (left, right?)
Operator arithmetic(const std::string& symbol, std::array<bool, 2> weak);

struct Normalization {
    Axes axes;
    double epsilon = 0;
    Index ddof = 0;
    Number type = Number::float32;
};
/// (data, mean?, stddev?, scale, shift)
Operator normalize(Normalization options);
/// (data, stddev?)
BatchSummary batch_mean(Axes axes);
/// (data, mean)
BatchSummary batch_stddev(Axes axes, Index ddof);

/// `name` is "sum", "mean", "min" or "max". A `type` is a float, and only for the first two. (data)
Operator reduction(const std::string& name, Axes axes, bool keep_dims, std::optional<Number> type);
/// (data, mean?)
Operator std_dev(Axes axes, bool keep_dims, Index ddof);

// Random numbers. The shape is that of the second input, or else the first input's value.

/// (shape?, like?, range, values?)
Operator uniform(std::uint64_t seed, Number type);
/// (shape?, like?, mean, stddev)
Operator normal(std::uint64_t seed, Number type);
/// (shape?, like?, probability)
Operator coin_flip(std::uint64_t seed, Number type);

}  // namespace hyperslab::pipeline
