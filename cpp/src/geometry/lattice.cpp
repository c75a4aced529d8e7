#include "geometry/lattice.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace hyperslab {
namespace {

constexpr std::size_t min_lattice_boxes = 8;

/// One bit for each axis along which the box does not span the part.
std::uint32_t narrow_axes(BoxView part, BoxView box) {
    std::uint32_t axes = 0;
    for (std::size_t axis = 0; axis < part.ndim(); ++axis) {
        if (box.lo(axis) > part.lo(axis) || box.hi(axis) < part.hi(axis)) axes |= 1U << axis;
    }
    return axes;
}

/// The lengths along one axis, of the boxes that are narrow along it.
LatticeCells count_along(std::size_t axis, BoxView part, const BoxList& boxes, PlacesView places) {
    std::vector<std::pair<Index, int>> edges{{part.hi(axis), 0}};
    for (const std::uint32_t place : places) {
        const BoxView box = boxes[place];
        if (narrow_axes(part, box) != 1U << axis) continue;
        edges.emplace_back(std::max(box.lo(axis), part.lo(axis)), 1);
        edges.emplace_back(std::min(box.hi(axis), part.hi(axis)), -1);
    }
    std::ranges::sort(edges);
    LatticeCells lengths;
    Index from = part.lo(axis);
    Index depth = 0;
    for (const auto& [at, change] : edges) {
        if (depth == 0) lengths.in_none += at - from;
        if (depth == 1) lengths.in_one += at - from;
        from = at;
        depth += change;
    }
    return lengths;
}

}  // namespace

std::optional<LatticeCells> count_lattice(BoxView part, const BoxList& boxes, PlacesView crossing) {
    if (crossing.size() < min_lattice_boxes) return std::nullopt;
    std::uint32_t directions = 0;
    for (const std::uint32_t place : crossing) {
        const std::uint32_t axes = narrow_axes(part, boxes[place]);
        if (!std::has_single_bit(axes)) return std::nullopt;
        directions |= axes;
    }
    if (std::has_single_bit(directions)) return std::nullopt;

    LatticeCells cells{1, 0};
    for (std::size_t axis = 0; axis < part.ndim(); ++axis) {
        const LatticeCells along = count_along(axis, part, boxes, crossing);
        cells = {cells.in_none * along.in_none,
                 cells.in_one * along.in_none + cells.in_none * along.in_one};
    }
    return cells;
}

}  // namespace hyperslab
