// How an array is split among ranks.
#pragma once

#include <vector>

#include "hyperslab/box.hpp"

namespace hyperslab {

/// Each member has one entry per axis, or none for the default.
struct Layout {
    /// The number of parts, with ranks numbered in C order. 0 leaves an axis to the library. A grid
    /// without a 0 is cut evenly; otherwise cuts move to the edges of blocks where that balances.
    Extents grid{};
    /// Cells on each side of a part that are read as well. By default none.
    Extents halo{};
    /// The halo wraps around the region's ends, instead of stopping there. By default nowhere.
    std::vector<bool> periodic{};
};

/// Where one rank's part lies.
struct Placement {
    /// The cells that the rank owns, in the array's coordinates. It may be empty.
    Box box;
    /// The shape of the part with its halo.
    Extents shape;
    /// Where `box` starts within that shape.
    Extents interior_start;
};

}  // namespace hyperslab
