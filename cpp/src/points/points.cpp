#include "points/points.hpp"

#include <atomic>

#include "geometry/pick_view.hpp"
#include "read/conflicts.hpp"
#include "read/read.hpp"

namespace hyperslab {

bool Points::read(const TablePtr& table, const ArrayView& out, ReadOptions options) const {
    table->check_readable();
    options.on_gap = OnGap::fill;
    if (options.on_overlap == OnOverlap::raise) options.on_overlap = OnOverlap::warn;
    std::atomic<bool> disagree = false;
    const auto load = [&](Selection selection, const ArrayView& cells, int threads) {
        if (!Read(table, std::move(selection), options).into(cells, threads).empty()) {
            disagree = true;
        }
    };
    gather(table, out, {table->type.size_bytes, options.threads, load});
    return disagree;
}

void Points::write_mask(const TablePtr& table, const ArrayView& out, int threads) const {
    const auto load = [&](Selection selection, const ArrayView& cells, int /*threads*/) {
        hyperslab::write_mask(Coverage::State(table, std::move(selection)), cells);
    };
    gather(table, out, {1, threads, load});
}

void Points::write_conflicts(const TablePtr& table, const ArrayView& out, int threads) const {
    const auto load = [&](const Selection& selection, const ArrayView& cells, int own_threads) {
        const std::byte cleared{0};
        PickView::of_result(selection, cells, 1).fill(selection.space().view(), &cleared);
        count_conflicts(find_coverage(table, selection), own_threads, &cells);
    };
    gather(table, out, {1, threads, load});
}

}  // namespace hyperslab
