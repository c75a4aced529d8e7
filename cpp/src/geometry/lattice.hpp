// Counting the cells among boxes that cross like rows and columns.
//
// Cutting n rows and n columns apart makes n² parts. Each such box is narrow along one axis only,
// so the axes can be counted one by one and multiplied.
#pragma once

#include <optional>

#include "geometry/partition.hpp"

namespace hyperslab {

struct LatticeCells {
    Index in_none = 0;
    Index in_one = 0;
};

/// Empty unless each of the boxes at `crossing` spans `part` along all axes but one, and those are
/// not all the same axis. Then every one of them meets another. A few boxes are not worth it.
std::optional<LatticeCells> count_lattice(BoxView part, const BoxList& boxes, PlacesView crossing);

}  // namespace hyperslab
