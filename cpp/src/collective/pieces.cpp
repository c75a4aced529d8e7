#include "collective/pieces.hpp"

#include "collective/tiles.hpp"
#include "comm/agreement.hpp"
#include "read/conflicts.hpp"
#include "read/read.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// Reads only the overlaps, unless they disagree. Then a whole read puts that in words.
Warnings judge_piece_overlaps(const Read& read, int threads) {
    const Plan& plan = read.plan();
    if (plan.state().overlap_cells == 0 || count_conflicts(plan.coverage(), threads) == 0)
        return {};
    const Buffer cells(plan.result_bytes());
    return read.into(
        ArrayView::dense(cells.data(), plan.selection().counts(), plan.table().type.size_bytes));
}

/// Halves a box until it fits with its halo, each time along the axis where that adds least.
void add_with_halo(Corners box, ExtentsView halo, Index max_cells, BoxList& boxes) {
    double cells = 1;
    std::optional<std::size_t> best;
    const auto waste = [&](std::size_t axis) {
        return static_cast<double>(halo[axis]) / static_cast<double>(box.view().count(axis));
    };
    for (std::size_t axis = 0; axis < halo.size(); ++axis) {
        cells *= static_cast<double>(box.view().count(axis) + 2 * halo[axis]);
        if (box.view().count(axis) > 1 && (!best || waste(axis) < waste(*best))) best = axis;
    }
    if (!best || cells <= static_cast<double>(max_cells)) return boxes.push_back(box.view());
    poll_interrupt();
    Corners upper = box;
    upper.lo(*best) = box.hi(*best) = box.lo(*best) + box.view().count(*best) / 2;
    add_with_halo(box, halo, max_cells, boxes);
    add_with_halo(upper, halo, max_cells, boxes);
}

}  // namespace

Pieces find_pieces(const Communicator& comm, const TablePtr& table, const Selection& selection,
                   Index max_cells, ExtentsView halo, const ReadOptions& options, bool readable) {
    BoxList boxes(table->ndim());
    Findings findings;
    fail_together(comm, [&] {
        const bool has_halo = std::ranges::any_of(halo, [](Index width) { return width > 0; });
        // Tiles may be thin, so those with a halo leave room to be cut into thick pieces.
        const Index tile_cells = has_halo ? std::min(max_cells, max_extent / 64) * 64 : max_cells;
        const BoxList tiles =
            find_tiles(*table, selection, comm.rank(), comm.size(), {tile_cells, tile_cells});
        findings.gaps = judge_tiles(table, selection, tiles, options.on_gap);
        for (std::size_t i = 0; i < tiles.size(); ++i) {
            if (has_halo) {
                add_with_halo(Corners(tiles[i]), halo, max_cells, boxes);
            } else {
                for_each_slab(tiles[i], max_cells, [&](BoxView slab) { boxes.push_back(slab); });
            }
        }
        ReadOptions lenient = options;
        lenient.on_gap = OnGap::fill;
        for (std::size_t i = 0; readable && i < boxes.size(); ++i) {
            const Read read(table, selection.part(boxes[i]), lenient);
            if (options.on_overlap != OnOverlap::last && findings.overlaps.empty()) {
                findings.overlaps = judge_piece_overlaps(read, options.threads);
            }
        }
    });
    return {std::move(boxes), first_warnings(comm, findings)};
}

}  // namespace hyperslab
