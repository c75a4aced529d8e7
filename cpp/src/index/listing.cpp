#include "index/listing.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "geometry/lattice.hpp"
#include "index/lazy_table.hpp"

namespace hyperslab {
namespace {

/// Gathers some of a partition's parts, and undoes the cuts between them.
class MergingVisitor : public InterruptibleVisitor {
   public:
    explicit MergingVisitor(std::size_t ndim) : found{BoxMerger(ndim)} {}

    [[nodiscard]] std::size_t mark() const override { return found.items.boxes().size(); }
    void rejoin(std::size_t mark, std::size_t axis, Index coordinate) override {
        found.items.join(mark, axis, coordinate);
        InterruptibleVisitor::rejoin(mark, axis, coordinate);
    }

    Listing<BoxMerger> found;
};

class GapFinder final : public MergingVisitor {
   public:
    GapFinder(const BoxList& boxes, std::size_t limit)
        : MergingVisitor(boxes.ndim()), boxes_(boxes), limit_(limit) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (!covering.empty() || !found.whole) return false;
        if (!crossing.empty()) {
            const std::optional<LatticeCells> lattice = count_lattice(part, boxes_, crossing);
            return !lattice || lattice->in_none > 0;
        }
        found.whole = found.items.boxes().size() < limit_;
        if (found.whole) found.items.add(part);
        return false;
    }

   private:
    const BoxList& boxes_;
    std::size_t limit_;
};

/// Labels each part that lies in several boxes with a number that stands for those boxes.
class OverlapFinder final : public MergingVisitor {
   public:
    OverlapFinder(std::size_t ndim, std::size_t limit) : MergingVisitor(ndim), limit_(limit) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.size() + crossing.size() < 2 || !found.whole) return false;
        if (!crossing.empty()) return true;
        found.whole = listed_ < limit_;
        if (!found.whole) return false;
        listed_ += covering.size();
        std::vector<std::uint32_t> places(covering.begin(), covering.end());
        std::ranges::sort(places);
        const auto [entry, added] =
            labels_.try_emplace(std::move(places), static_cast<std::uint32_t>(labels_.size()));
        if (added) places_.push_back(&entry->first);
        found.items.add(part, entry->second);
        return false;
    }

    [[nodiscard]] PlacesView places(std::uint32_t label) const { return *places_[label]; }

   private:
    std::size_t limit_;
    std::size_t listed_ = 0;
    std::map<std::vector<std::uint32_t>, std::uint32_t> labels_;
    std::vector<const std::vector<std::uint32_t>*> places_;
};

/// A box in selection space can span cells that a stride skips and that were written quite
/// differently. So boxes for people come from the selection's whole bounding box.
Coverage densely(const Coverage& coverage) {
    const Coverage::State& state = coverage.state();
    if (state.selection.dense()) return coverage;
    const Selection around = Selection::of(state.selection.bounds());
    return find_coverage(table_for(state.table, around), around);
}

/// A box of `dense`'s selection space, in the array's coordinates and shrunk to what `coverage`
/// selects from it. Empty if that is nothing.
std::optional<Box> selected_part(const Coverage& coverage, const Coverage& dense, BoxView picks) {
    const Selection& selection = coverage.state().selection;
    const Corners kept = selection.project(dense.state().selection.unproject(picks).view());
    if (kept.view().empty()) return std::nullopt;
    return selection.unproject(kept.view()).view().box();
}

}  // namespace

Listing<BoxMerger> find_uncovered(BoxView region, const BoxList& boxes, std::size_t limit) {
    GapFinder finder(boxes, limit);
    partition(region, boxes, finder);
    return std::move(finder.found);
}

Listing<std::vector<Box>> list_gaps(const Coverage& coverage, std::size_t limit) {
    if (coverage.complete()) return {};
    const Coverage dense = densely(coverage);
    auto [merger, whole] =
        find_uncovered(dense.state().selection.space().view(), dense.state().boxes, limit);
    merger.join_all();
    std::vector<Box> gaps;
    for (std::size_t i = 0; i < merger.boxes().size(); ++i) {
        if (auto gap = selected_part(coverage, dense, merger.boxes()[i])) {
            gaps.push_back(std::move(*gap));
        }
    }
    std::ranges::sort(gaps, {}, &Box::start);
    return {std::move(gaps), whole};
}

Listing<std::vector<Overlap>> list_overlaps(const Coverage& coverage, std::size_t limit) {
    if (coverage.overlap_cells() == 0) return {};
    const Coverage dense = densely(coverage);
    const Coverage::State& state = dense.state();
    OverlapFinder finder(state.boxes.ndim(), limit);
    partition(state.selection.space().view(), state.overlapping_boxes(), finder);
    BoxMerger& merger = finder.found.items;
    merger.join_all();

    std::vector<Overlap> overlaps;
    for (std::size_t i = 0; i < merger.boxes().size(); ++i) {
        auto box = selected_part(coverage, dense, merger.boxes()[i]);
        if (!box) continue;
        overlaps.push_back({std::move(*box), {}});
        for (const std::uint32_t place : finder.places(merger.label(i))) {
            overlaps.back().blocks.push_back(state.blocks[state.overlapping[place]]);
        }
    }
    std::ranges::sort(overlaps,
                      [](const Overlap& a, const Overlap& b) { return a.box.start < b.box.start; });
    return {std::move(overlaps), finder.found.whole};
}

std::vector<Box> Coverage::gaps() const { return list_gaps(*this, SIZE_MAX).items; }

std::vector<Overlap> Coverage::overlaps() const { return list_overlaps(*this, SIZE_MAX).items; }

Coverage ready_to_list(const Coverage& coverage) {
    const Coverage::State& state = coverage.state();
    if (!state.table->finder || state.missing_cells + state.overlap_cells == 0) return coverage;
    // Overlaps name their blocks by number.
    const TablePtr table = state.overlap_cells > 0
                               ? whole_table(state.table)
                               : table_for(state.table, Selection::of(state.selection.bounds()));
    return table == state.table ? coverage : find_coverage(table, state.selection);
}

}  // namespace hyperslab
