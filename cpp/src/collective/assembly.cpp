#include "collective/assembly.hpp"

#include <algorithm>

#include "read/read.hpp"

namespace hyperslab {
namespace {

/// An exchanged block is compared with each block that it meets, so many layers cost their square.
constexpr double max_layers = 8;

std::optional<std::size_t> place_in(const std::vector<std::uint32_t>& rising, std::size_t value) {
    const auto found = std::ranges::lower_bound(rising, value);
    if (found == rising.end() || *found != value) return std::nullopt;
    return found - rising.begin();
}

}  // namespace

bool uses_block(const Plan& plan, std::size_t place) {
    const auto overlap = place_in(plan.state().overlapping, place);
    return !overlap || plan.uses(*overlap);
}

bool takes_exchanged_blocks(const Plan& plan) {
    const Coverage::State& state = plan.state();
    double cells = 0;
    for (const std::uint32_t place : state.overlapping) {
        cells += static_cast<double>(state.boxes[place].size());
    }
    return !plan.overwrites() && cells <= max_layers * static_cast<double>(state.selected_cells);
}

Assembly::Assembly(const Plan& plan, const ArrayView& out, const ReadOptions& options,
                   std::span<const std::uint32_t> exchanged)
    : plan_(plan),
      out_(out),
      options_(options),
      exchanged_(takes_exchanged_blocks(plan) ? exchanged : exchanged.first(0)),
      result_(PickView::of_result(plan.selection(), out, plan.table().type.size_bytes)) {}

Plan Assembly::own_plan() const {
    const Coverage::State& all = plan_.state();
    auto own = std::make_shared<Coverage::State>(all);
    own->blocks.clear();
    own->boxes.truncate(0);
    own->overlapping.clear();
    for (std::size_t place = 0; place < all.blocks.size(); ++place) {
        if (is_exchanged(all.blocks[place]) || !uses_block(plan_, place)) continue;
        if (place_in(all.overlapping, place)) {
            own->overlapping.push_back(static_cast<std::uint32_t>(own->blocks.size()));
        }
        own->blocks.push_back(all.blocks[place]);
        own->boxes.push_back(all.boxes[place]);
    }
    return {Coverage(std::move(own)), options_.on_overlap};
}

void Assembly::read_own_blocks() {
    const Bytes fill = fill_cell(plan_.table(), options_);
    disagreement_ = exchanged_.empty() ? execute(plan_, out_, fill, options_.threads)
                                       : execute(own_plan(), out_, fill, options_.threads);
}

void Assembly::deliver(const DecodedView& decoded) {
    const auto place = place_in(plan_.state().blocks, decoded.block);
    if (!place || !is_exchanged(decoded.block)) return;
    const Corners projected = plan_.selection().project(decoded.box);
    const BoxView picks = projected.view();
    if (picks.empty()) return;
    const PickView cells = decoded.view(plan_.table(), plan_.selection(), picks);
    const auto overlap = place_in(plan_.state().overlapping, *place);
    if (!overlap) return result_.copy_from(cells, picks);

    // While all blocks agree, each writes all its cells, for the next to be compared with.
    const std::scoped_lock lock(overlapping_mutex_);
    if (options_.on_overlap != OnOverlap::last && !disagreement_) {
        compare_with_written(decoded, cells, picks);
        delivered_[decoded.block].push_back(picks.box());
        if (!disagreement_) return result_.copy_from(cells, picks);
    }
    const BoxList won = plan_.won_boxes(*overlap, picks);
    for (std::size_t i = 0; i < won.size(); ++i) result_.copy_from(cells, won[i]);
}

void Assembly::compare_with_written(const DecodedView& decoded, const PickView& cells,
                                    BoxView picks) {
    const BlockTable& table = plan_.table();
    for (const std::uint32_t other : table.find(Selection::of(decoded.box.box()))) {
        const auto compare = [&](Corners written) {
            if (disagreement_ || !written.clip(picks)) return;
            if (result_.equals(cells, written.view())) return;
            disagreement_ = {std::min(other, decoded.block), std::max(other, decoded.block),
                             written.view().box()};
        };
        if (!is_exchanged(other)) {
            compare(plan_.selection().project(table.boxes[other]));
        } else if (other != decoded.block) {
            for (const Box& box : delivered_[other]) compare(Corners(box));
        }
    }
}

Warnings Assembly::finish() const {
    return judge_overlaps(plan_, disagreement_, options_.on_overlap);
}

}  // namespace hyperslab
