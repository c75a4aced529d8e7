#include "points/point_mask.hpp"

#include <stdexcept>

#include "collective/tiles.hpp"
#include "index/coverage.hpp"
#include "index/listing.hpp"
#include "system/threads.hpp"

namespace hyperslab {

PointMask::PointMask(Selection selection, std::shared_ptr<const CellMask> mask)
    : Points(std::move(selection)), mask_(std::move(mask)), counts_(around_.counts()) {
    if (mask_->size() != cell_count(counts_) || !around_.rises()) {
        throw std::invalid_argument("the mask does not fit the selection");
    }
    shape_ = {mask_->marked()};
}

BoxList PointMask::needed_parts(const TablePtr& table, BoxView tile) const {
    const Coverage::State state(table, around_.part(tile));
    const Corners whole = state.selection.space();
    BoxList parts(tile.ndim());
    const auto add_if_marked = [&](BoxView part) {
        if (mask_->marks_any(counts_, Corners(part).moved_by(tile).view())) parts.push_back(part);
    };
    for (std::size_t i = 0; i < state.boxes.size(); ++i) add_if_marked(state.boxes[i]);
    if (parts.size() == state.boxes.size()) {
        parts.truncate(0);
        parts.push_back(whole.view());
    } else if (state.missing_cells > 0) {
        const auto gaps = find_uncovered(whole.view(), state.boxes, SIZE_MAX);
        for (std::size_t i = 0; i < gaps.items.boxes().size(); ++i) {
            add_if_marked(gaps.items.boxes()[i]);
        }
    }
    return parts;
}

void PointMask::gather(const TablePtr& table, const ArrayView& out, const Loader& loader) const {
    if (shape_[0] == 0) return;
    if (shape_[0] > 1 && std::cmp_not_equal(out.strides[0], loader.cell_bytes)) {
        throw std::invalid_argument("the cells of a mask need a dense output");
    }
    const auto cell_bytes = static_cast<Index>(loader.cell_bytes);
    const BoxList all = find_cache_tiles(*table, around_, 0, 1, {cell_bytes});
    BoxList tiles(all.ndim());
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (mask_->marks_any(counts_, all[i])) tiles.push_back(all[i]);
    }
    const int lanes = count_lanes(*table, tiles, cell_bytes, loader.threads);
    parallel_for(tiles.size(), lanes, [&](std::size_t i) {
        const BoxView tile = tiles[i];
        const Scratch memory(tile.size() * cell_bytes);
        const ArrayView cells = ArrayView::dense(memory.data(), tile.box().count, cell_bytes);
        const BoxList parts = needed_parts(table, tile);
        for (std::size_t part = 0; part < parts.size(); ++part) {
            loader.load(around_.part(Corners(parts[part]).moved_by(tile).view()),
                        cells.from(parts[part].box().start), lanes == 1 ? loader.threads : 1);
        }
        mask_->pack(counts_, tile, memory.data(), out.data, loader.cell_bytes);
    });
}

}  // namespace hyperslab
