#include "index/coverage.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "geometry/lattice.hpp"
#include "geometry/pick_view.hpp"
#include "index/lazy_table.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

using State = Coverage::State;

class Counter final : public InterruptibleVisitor {
   public:
    explicit Counter(State& state) : state_(state) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        Index shared = part.size();
        if (covering.size() < 2) {
            if (covering.empty() && crossing.empty()) state_.missing_cells += part.size();
            const std::optional<LatticeCells> lattice = count_lattice(part, state_.boxes, crossing);
            if (!lattice) return true;
            shared -= lattice->in_none + (covering.empty() ? lattice->in_one : 0);
            if (covering.empty()) state_.missing_cells += lattice->in_none;
        }
        state_.overlap_cells += shared;
        overlapping_.resize(state_.blocks.size());
        for (const std::uint32_t place : covering) overlapping_[place] = true;
        for (const std::uint32_t place : crossing) overlapping_[place] = true;
        return false;
    }

    void list_overlapping() {
        for (std::size_t place = 0; place < overlapping_.size(); ++place) {
            if (overlapping_[place])
                state_.overlapping.push_back(static_cast<std::uint32_t>(place));
        }
    }

   private:
    State& state_;
    std::vector<bool> overlapping_;
};

/// Changes the cells of a mask of ones that were not written just once.
class MaskWriter final : public InterruptibleVisitor {
   public:
    explicit MaskWriter(const PickView& mask) : mask_(mask) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.size() < 2 && !crossing.empty()) return true;
        const std::byte writes{static_cast<std::uint8_t>(covering.empty() ? 0 : 2)};
        if (covering.size() != 1) mask_.fill(part, &writes);
        return false;
    }

   private:
    const PickView& mask_;
};

}  // namespace

void InterruptibleVisitor::rejoin(std::size_t /*mark*/, std::size_t /*axis*/,
                                  Index /*coordinate*/) {
    if (++cuts_ % 4096 == 0) poll_interrupt();
}

Coverage::State::State(TablePtr table_, Selection selection_)
    : table(std::move(table_)), selection(std::move(selection_)), boxes(table->ndim()) {
    if (table->local) {
        throw std::invalid_argument(
            concat(table->label(), " is a local array: it has no shape, only blocks"));
    }
    selection.check_within(table->shape);
    const Corners space = selection.space();
    try {
        selected_cells = cell_count({space.view().corners() + table->ndim(), table->ndim()});
    } catch (const std::overflow_error& error) {
        throw UnsupportedError(concat(table->label(), ": the selection ", error.what()));
    }

    if (table->lazy) table = table_for(table, selection);
    blocks = table->find(selection);
    boxes.reserve(blocks.size());
    for (const std::uint32_t block : blocks) {
        boxes.push_back(selection.project(table->boxes[block]).view());
    }
    if (blocks.size() == 1 && boxes[0].contains(space.view())) return;
    Counter counter(*this);
    partition(space.view(), boxes, counter);
    counter.list_overlapping();
}

BoxList Coverage::State::overlapping_boxes() const {
    BoxList list(boxes.ndim());
    list.reserve(overlapping.size());
    for (const std::uint32_t place : overlapping) list.push_back(boxes[place]);
    return list;
}

Coverage find_coverage(TablePtr table, Selection selection) {
    return Coverage(std::make_shared<State>(std::move(table), std::move(selection)));
}

void write_mask(const State& coverage, const ArrayView& out) {
    static constexpr std::byte once{1};
    if (coverage.selected_cells == 0) return;
    const PickView mask = PickView::of_result(coverage.selection, out, 1);
    const Corners space = coverage.selection.space();
    mask.fill(space.view(), &once);
    if (coverage.missing_cells == 0 && coverage.overlap_cells == 0) return;
    MaskWriter writer(mask);
    partition(space.view(), coverage.boxes, writer);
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

}  // namespace hyperslab
