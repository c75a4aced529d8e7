#include "index/coverage.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>

#include "geometry/partition.hpp"
#include "geometry/pick_view.hpp"
#include "io/threads.hpp"

namespace hyperslab {
namespace {

using State = Coverage::State;

/// Gathers some of a partition's parts, and undoes the cuts between them.
class MergingVisitor : public PartitionVisitor {
   public:
    explicit MergingVisitor(BoxMerger& merger) : merger_(merger) {}

    [[nodiscard]] std::size_t mark() const override { return merger_.boxes().size(); }
    void rejoin(std::size_t mark, std::size_t axis, Index coordinate) override {
        merger_.join(mark, axis, coordinate);
        if (++cuts_ % 4096 == 0) poll_interrupt();
    }

   protected:
    BoxMerger& merger_;

   private:
    std::size_t cuts_ = 0;
};

class Counter final : public MergingVisitor {
   public:
    explicit Counter(State& state) : MergingVisitor(state.gaps), state_(state) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.size() >= 2) {
            state_.overlap_cells += part.size();
            contested_.resize(state_.blocks.size());
            for (const std::uint32_t place : covering) contested_[place] = true;
            for (const std::uint32_t place : crossing) contested_[place] = true;
            return false;
        }
        if (covering.empty() && crossing.empty()) {
            state_.missing_cells += part.size();
            merger_.add(part);
        }
        return true;
    }

    void list_contested() {
        for (std::size_t place = 0; place < contested_.size(); ++place) {
            if (contested_[place]) state_.contested.push_back(static_cast<std::uint32_t>(place));
        }
    }

   private:
    State& state_;
    std::vector<bool> contested_;
};

/// Labels each part that lies in several boxes with a number that stands for those boxes.
class OverlapFinder final : public MergingVisitor {
   public:
    using MergingVisitor::MergingVisitor;

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.size() + crossing.size() < 2) return false;
        if (!crossing.empty()) return true;
        std::vector<std::uint32_t> places(covering.begin(), covering.end());
        std::ranges::sort(places);
        const auto [entry, added] =
            labels_.try_emplace(std::move(places), static_cast<std::uint32_t>(labels_.size()));
        if (added) places_.push_back(&entry->first);
        merger_.add(part, entry->second);
        return false;
    }

    [[nodiscard]] PlacesView places(std::uint32_t label) const { return *places_[label]; }

   private:
    std::map<std::vector<std::uint32_t>, std::uint32_t> labels_;
    std::vector<const std::vector<std::uint32_t>*> places_;
};

class OverlapMarker final : public PartitionVisitor {
   public:
    explicit OverlapMarker(const PickView& mask) : mask_(mask) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        static constexpr std::byte more_than_once{2};
        if (covering.size() >= 2) mask_.fill(part, &more_than_once);
        return covering.size() < 2 && covering.size() + crossing.size() >= 2;
    }

   private:
    const PickView& mask_;
};

/// A box in selection space can span cells that a stride skips and that were written quite
/// differently. So boxes for people come from the selection's whole bounding box.
std::shared_ptr<const State> densely(const std::shared_ptr<const State>& state) {
    if (state->selection.dense()) return state;
    return std::make_shared<State>(state->table, Selection::of(state->selection.bounds()));
}

/// A box of `dense`'s selection space, in the array's coordinates and shrunk to what `selection`
/// picks from it. Empty if that is nothing.
std::optional<Box> selected_part(const Selection& selection, const State& dense, BoxView picks) {
    const Corners kept = selection.project(dense.selection.unproject(picks).view());
    if (kept.view().empty()) return std::nullopt;
    return selection.unproject(kept.view()).view().box();
}

}  // namespace

Coverage::State::State(TablePtr table_, Selection selection_)
    : table(std::move(table_)),
      selection(std::move(selection_)),
      boxes(table->rank()),
      gaps(table->rank()) {
    if (table->local) {
        throw std::invalid_argument(
            concat(table->label(), " is a local array: it has no shape, only blocks"));
    }
    selection.check_within(table->shape);
    const Corners space = selection.space();
    try {
        selected_cells = cell_count({space.view().corners() + table->rank(), table->rank()});
    } catch (const std::overflow_error& error) {
        throw UnsupportedError(concat(table->label(), ": the selection ", error.what()));
    }

    blocks = table->find(selection);
    boxes.reserve(blocks.size());
    for (const std::uint32_t block : blocks) {
        boxes.push_back(selection.project(table->boxes[block]).view());
    }
    if (blocks.size() == 1 && boxes[0].contains(space.view())) return;
    Counter counter(*this);
    partition(space.view(), boxes, counter);
    counter.list_contested();
}

BoxList Coverage::State::contested_boxes() const {
    BoxList list(boxes.rank());
    list.reserve(contested.size());
    for (const std::uint32_t place : contested) list.push_back(boxes[place]);
    return list;
}

Coverage find_coverage(TablePtr table, Selection selection) {
    return Coverage(std::make_shared<State>(std::move(table), std::move(selection)));
}

std::vector<Overlap> overlapping_picks(const State& coverage) {
    BoxMerger merger(coverage.boxes.rank());
    OverlapFinder finder(merger);
    partition(coverage.selection.space().view(), coverage.contested_boxes(), finder);
    merger.join_all();

    std::vector<Overlap> overlaps(merger.boxes().size());
    for (std::size_t i = 0; i < overlaps.size(); ++i) {
        overlaps[i].box = merger.boxes()[i].box();
        for (const std::uint32_t place : finder.places(merger.label(i))) {
            overlaps[i].blocks.push_back(coverage.blocks[coverage.contested[place]]);
        }
    }
    return overlaps;
}

void write_mask(const State& coverage, const ArrayView& out) {
    static constexpr std::byte never{0};
    static constexpr std::byte once{1};
    if (coverage.selected_cells == 0) return;
    const PickView mask = PickView::of_result(coverage.selection, out, 1);
    const Corners space = coverage.selection.space();
    mask.fill(space.view(), &once);
    const BoxList& gaps = coverage.gaps.boxes();
    for (std::size_t i = 0; i < gaps.size(); ++i) mask.fill(gaps[i], &never);
    OverlapMarker marker(mask);
    partition(space.view(), coverage.contested_boxes(), marker);
}

Index Coverage::selected_cells() const { return state_->selected_cells; }
Index Coverage::missing_cells() const { return state_->missing_cells; }
Index Coverage::overlap_cells() const { return state_->overlap_cells; }
bool Coverage::exact() const { return state_->table->exact; }

Index Coverage::outside_cells() const {
    const BlockTable& table = *state_->table;
    if (table.padded_edges) return 0;
    const Corners array = Selection::all(table.shape).space();
    Index outside = 0;
    const auto add = [&](std::size_t block) {
        Corners inside(table.boxes[block]);
        inside.clip(array.view());
        const Index cells = table.boxes[block].size() - inside.view().size();
        if (__builtin_add_overflow(outside, cells, &outside)) outside = INT64_MAX;
    };
    // The whole array answers for blocks that miss it altogether, too.
    if (state_->selection.covers(table.shape)) {
        for (std::size_t block = 0; block < table.blocks.size(); ++block) add(block);
    } else {
        std::ranges::for_each(state_->blocks, add);
    }
    return outside;
}

std::vector<Box> Coverage::gaps() const {
    if (complete()) return {};
    const auto dense = densely(state_);
    BoxMerger merger = dense->gaps;
    merger.join_all();
    std::vector<Box> gaps;
    for (std::size_t i = 0; i < merger.boxes().size(); ++i) {
        if (auto gap = selected_part(state_->selection, *dense, merger.boxes()[i])) {
            gaps.push_back(std::move(*gap));
        }
    }
    std::ranges::sort(gaps, {}, &Box::start);
    return gaps;
}

std::vector<Overlap> Coverage::overlaps() const {
    if (overlap_cells() == 0) return {};
    const auto dense = densely(state_);
    std::vector<Overlap> overlaps;
    for (Overlap& overlap : overlapping_picks(*dense)) {
        if (auto box = selected_part(state_->selection, *dense, Corners(overlap.box).view())) {
            overlaps.push_back({std::move(*box), std::move(overlap.blocks)});
        }
    }
    std::ranges::sort(overlaps,
                      [](const Overlap& a, const Overlap& b) { return a.box.start < b.box.start; });
    return overlaps;
}

}  // namespace hyperslab
