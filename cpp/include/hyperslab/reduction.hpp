#pragma once

#include <cstdint>
#include <vector>

#include "hyperslab/box.hpp"

namespace hyperslab {

/// What a reduction makes of the cells that it brings together. `var` and `std` are those of the
/// population, as NumPy's default.
enum class Op : std::uint8_t { sum, mean, min, max, var, std, count };

/// The result of a reduction.
template <class Value>
struct Reduced {
    Extents shape;
    /// In C order.
    std::vector<Value> values;
};

}  // namespace hyperslab
