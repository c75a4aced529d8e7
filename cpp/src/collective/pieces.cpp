#include "collective/pieces.hpp"

#include "collective/tiles.hpp"
#include "comm/agreement.hpp"
#include "read/conflicts.hpp"
#include "read/read.hpp"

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

}  // namespace

Pieces find_pieces(const Communicator& comm, const TablePtr& table, const Selection& selection,
                   Index max_cells, const ReadOptions& options, bool readable) {
    BoxList boxes(table->ndim());
    Findings findings;
    fail_together(comm, [&] {
        const BoxList tiles =
            find_tiles(*table, selection, comm.rank(), comm.size(), {max_cells, max_cells});
        findings.gaps = judge_tiles(table, selection, tiles, options.on_gap);
        for (std::size_t i = 0; i < tiles.size(); ++i) {
            for_each_slab(tiles[i], max_cells, [&](BoxView slab) { boxes.push_back(slab); });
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
