#include "collective/block_edges.hpp"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>
#include <utility>
#include <vector>

namespace hyperslab {

Extents find_block_edges(const BoxList& boxes, std::span<const std::uint32_t> chosen,
                         BoxView region, std::size_t axis) {
    // In a grid of blocks few starts differ, and only those need sorting.
    std::unordered_map<Index, Index> furthest_end;
    for (const std::uint32_t box : chosen) {
        Index& end = furthest_end[boxes[box].lo(axis)];
        end = std::max(end, boxes[box].hi(axis));
    }
    std::vector<std::pair<Index, Index>> stretches(furthest_end.begin(), furthest_end.end());
    std::ranges::sort(stretches);

    Extents edges;
    Index reached = region.lo(axis);
    const auto add = [&](Index edge) {
        const Index last = edges.empty() ? region.lo(axis) : edges.back();
        if (last < edge && edge < region.hi(axis)) edges.push_back(edge);
    };
    for (const auto& [start, end] : stretches) {
        if (start >= reached) {
            add(reached);
            add(start);
        }
        reached = std::max(reached, end);
    }
    add(reached);
    return edges;
}

Index nearest_edge(ExtentsView edges, Index coordinate) {
    const auto above = std::ranges::lower_bound(edges, coordinate);
    if (above == edges.begin()) return *above;
    const Index below = *(above - 1);
    return above == edges.end() || coordinate - below < *above - coordinate ? below : *above;
}

std::optional<Index> find_central_edge(const BoxList& boxes, std::span<const std::uint32_t> chosen,
                                       BoxView region, std::size_t axis) {
    const Index middle = region.lo(axis) + region.count(axis) / 2;
    std::optional<Index> nearest;
    for (const std::uint32_t box : chosen) {
        for (const Index edge : {boxes[box].lo(axis), boxes[box].hi(axis)}) {
            if (edge <= region.lo(axis) || edge >= region.hi(axis)) continue;
            if (!nearest || std::abs(edge - middle) < std::abs(*nearest - middle)) nearest = edge;
        }
    }
    return nearest;
}

std::vector<std::uint32_t> take_places_above(const BoxList& boxes,
                                             std::vector<std::uint32_t>& chosen, std::size_t axis,
                                             Index coordinate) {
    std::vector<std::uint32_t> above;
    std::erase_if(chosen, [&](std::uint32_t box) {
        if (boxes[box].hi(axis) > coordinate) above.push_back(box);
        return boxes[box].lo(axis) >= coordinate;
    });
    return above;
}

}  // namespace hyperslab
