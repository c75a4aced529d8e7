#include "read/seams.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

namespace hyperslab {

Extents find_seams(const BoxList& boxes, std::span<const std::uint32_t> chosen, BoxView region,
                   std::size_t axis) {
    // In a grid of blocks few starts differ, and only those need sorting.
    std::unordered_map<Index, Index> furthest_end;
    for (const std::uint32_t box : chosen) {
        Index& end = furthest_end[boxes[box].lo(axis)];
        end = std::max(end, boxes[box].hi(axis));
    }
    std::vector<std::pair<Index, Index>> stretches(furthest_end.begin(), furthest_end.end());
    std::ranges::sort(stretches);

    Extents seams;
    Index reached = region.lo(axis);
    const auto add = [&](Index seam) {
        const Index last = seams.empty() ? region.lo(axis) : seams.back();
        if (last < seam && seam < region.hi(axis)) seams.push_back(seam);
    };
    for (const auto& [start, end] : stretches) {
        if (start >= reached) {
            add(reached);
            add(start);
        }
        reached = std::max(reached, end);
    }
    add(reached);
    return seams;
}

Index nearest_seam(ExtentsView seams, Index coordinate) {
    const auto above = std::ranges::lower_bound(seams, coordinate);
    if (above == seams.begin()) return *above;
    const Index below = *(above - 1);
    return above == seams.end() || coordinate - below < *above - coordinate ? below : *above;
}

}  // namespace hyperslab
