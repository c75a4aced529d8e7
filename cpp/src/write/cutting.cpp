#include "write/cutting.hpp"

namespace hyperslab {
namespace {

constexpr Index max_slab_bytes = 32 << 20;
/// Up to here a compressed write stays one block. A tile has at most half of it.
constexpr Index max_uncut_bytes = 2 << 20;

/// The grid has a corner at `origin`.
void cut_on_grid(BoxView box, ExtentsView origin, ExtentsView tile, std::size_t axis,
                 BoxList& blocks) {
    if (axis == box.ndim()) return blocks.push_back(box);
    Corners part(box);
    for (Index at = box.lo(axis); at < box.hi(axis); at = part.hi(axis)) {
        part.lo(axis) = at;
        part.hi(axis) = std::min(box.hi(axis), at - (at - origin[axis]) % tile[axis] + tile[axis]);
        cut_on_grid(part.view(), origin, tile, axis + 1, blocks);
    }
}

}  // namespace

void cut_plain(BoxView box, std::size_t cell_bytes, BoxList& blocks) {
    const Index max_cells = std::max<Index>(max_slab_bytes / static_cast<Index>(cell_bytes), 1);
    if (box.size() <= max_cells) return blocks.push_back(box);
    for_each_slab(box, max_cells, [&](BoxView slab) { blocks.push_back(slab); });
}

void cut_compressed(BoxView box, std::size_t cell_bytes, ExtentsView chunks, BoxList& blocks) {
    if (!chunks.empty() && !box.empty()) {
        return cut_on_grid(box, Extents(box.ndim()), chunks, 0, blocks);
    }
    const Index max_cells = std::max<Index>(max_uncut_bytes / static_cast<Index>(cell_bytes), 2);
    if (box.size() <= max_cells) return blocks.push_back(box);
    auto [start, tile] = box.box();
    while (cell_count(tile) > max_cells / 2) {
        Index& longest = *std::ranges::max_element(tile);
        // ZFP works on runs of 4.
        longest = longest > 8 ? (longest + 7) / 8 * 4 : (longest + 1) / 2;
    }
    cut_on_grid(box, start, tile, 0, blocks);
}

}  // namespace hyperslab
