// Turning a user's description of axes and regions into a box, and cutting that box out.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "pipeline/operator.hpp"

namespace hyperslab::pipeline {

/// Axes by number (negative from the end) or by letters of the layout. All of them if neither.
struct Axes {
    Extents numbers;
    std::string letters;
    /// If neither, then no axis instead of all.
    bool none = false;

    [[nodiscard]] bool all() const { return numbers.empty() && letters.empty() && !none; }
    /// Throws std::invalid_argument for an axis that is absent or named twice.
    [[nodiscard]] std::vector<std::size_t> resolve(std::size_t ndim,
                                                   const std::string& layout) const;
};

/// Returns `values` with one entry per axis, repeating a single one.
template <class Values>
Values per_axis(Values values, std::size_t axes, std::string_view name) {
    if (values.size() == 1) return Values(axes, values.front());
    if (values.size() == axes) return values;
    throw std::invalid_argument(std::string(name) + " has " + std::to_string(values.size()) +
                                " values for " + std::to_string(axes) + " axes");
}

/// What is left of a shape or a layout. An empty one stays empty.
template <class Sequence>
Sequence without_axes(const Sequence& values, const std::vector<std::size_t>& axes) {
    Sequence result;
    for (std::size_t axis = 0; axis < values.size(); ++axis) {
        if (std::ranges::count(axes, axis) == 0) result.push_back(values[axis]);
    }
    return result;
}

enum class OutOfBounds : std::uint8_t { error, pad, trim_to_shape };

/// Applies the policy to a box that may reach beyond `shape`.
Box fit(Box box, ExtentsView shape, OutOfBounds policy);

/// How to understand a start and an end, which may differ for every sample.
struct Region {
    /// `by_type`: floats are relative to the extent, and integers absolute.
    enum class Scale : std::uint8_t { absolute, relative, by_type };

    Scale start_scale = Scale::absolute;
    Scale end_scale = Scale::absolute;
    /// The end counts from the start.
    bool end_is_shape = false;
    Axes axes;
    OutOfBounds policy = OutOfBounds::error;

    /// Either may be null. Only under `OutOfBounds::pad` can the box reach beyond `shape`.
    [[nodiscard]] Box resolve(ExtentsView shape, const std::string& layout, const Sample* start,
                              const Sample* end) const;
};

/// Copies a box, which lies within its array and is not empty, to a view.
using BoxReader = std::function<void(const Box& box, const ArrayView& out)>;

/// Makes `box` of an array of `shape` the task's result. Cells beyond the array get `fill`.
/// `type` is what `read` delivers; numbers in the other byte order are swapped afterwards.
void cut(const Box& box, ExtentsView shape, CellType type, const Sample* fill, Task& task,
         const BoxReader& read);
/// The same for a sample, whose layout it keeps.
void cut(const Box& box, const Sample& sample, const Sample* fill, Task& task);

}  // namespace hyperslab::pipeline
