// An operator on a device only works out its result's type and shape, and how to get its cells. So
// the rules and the messages are those of the CPU, and the device needs no more than loops.
#pragma once

#include <string>
#include <vector>

#include "hyperslab/box.hpp"
#include "number/convert.hpp"

namespace hyperslab::pipeline {

/// Cells of an input that fill a box of the result. `offset` and `strides` count cells.
struct Piece {
    Index offset = 0;
    Extents strides;
    Box box;

    /// A whole array in C order, at the result's start.
    static Piece dense(ExtentsView shape);
    bool operator==(const Piece&) const = default;
};

/// Of an array in C order.
Extents cell_strides(ExtentsView shape);

struct Recipe {
    /// "copy" takes the i-th piece from the i-th input. The others are named by their operators.
    std::string operation = "copy";
    std::vector<Piece> pieces{};
    /// One cell for what the pieces leave, or empty if they leave nothing.
    Bytes fill{};
    /// The type to compute in.
    Number type = Number::float64;
    /// The axes to reduce.
    std::vector<std::size_t> axes{};
    Index ddof = 0;
    double epsilon = 0;

    bool operator==(const Recipe&) const = default;
};

}  // namespace hyperslab::pipeline
