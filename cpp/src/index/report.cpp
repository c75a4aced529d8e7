#include "index/report.hpp"

#include <algorithm>
#include <functional>

#include "index/listing.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t boxes_shown = 6;
constexpr std::size_t blocks_shown = 3;

std::string cells(Index count) { return concat(count, count == 1 ? " cell" : " cells"); }

std::string list_blocks(const BlockTable& table, const std::vector<std::size_t>& blocks) {
    std::string text;
    for (std::size_t i = 0; i < std::min(blocks.size(), blocks_shown); ++i) {
        text += concat(i == 0 ? "" : ", ", describe_block(table, blocks[i]));
    }
    if (blocks.size() > blocks_shown)
        text += concat(" and ", blocks.size() - blocks_shown, " more");
    return text;
}

template <class Item, class Line>
std::string list_first(const Listing<std::vector<Item>>& listing, const char* plural,
                       const Line& line) {
    const std::vector<Item>& items = listing.items;
    std::string text;
    for (std::size_t i = 0; i < std::min(items.size(), boxes_shown); ++i) {
        text += concat("\n  ", line(items[i]));
    }
    if (!listing.whole) return concat(text, "\n  ... and many more ", plural);
    if (items.size() > boxes_shown) {
        text += concat("\n  ... and ", items.size() - boxes_shown, " more ", plural);
    }
    return text;
}

std::string describe_gaps(const Coverage& coverage) {
    const BlockTable& table = *coverage.state().table;
    return list_first(list_gaps(coverage, report_limit), "gaps", [&](const Box& gap) {
        const std::vector<std::size_t> beside = blocks_beside(table, gap);
        return concat("gap ", to_string(gap), beside.empty() ? "" : ", beside ",
                      list_blocks(table, beside));
    });
}

std::string describe_overlaps(const Coverage& coverage) {
    const Coverage::State& state = coverage.state();
    const auto overlaps = list_overlaps(coverage, report_limit);
    return list_first(overlaps, "overlaps", [&](const Overlap& overlap) {
        return concat("overlap ", to_string(overlap.box), " of ",
                      list_blocks(*state.table, overlap.blocks));
    });
}

std::string list_outside(const BlockTable& table) {
    const Corners array = Selection::all(table.shape).space();
    std::vector<std::size_t> outside;
    for (std::size_t block = 0; block < table.blocks.size(); ++block) {
        if (!table.boxes[block].empty() && !array.view().contains(table.boxes[block])) {
            outside.push_back(block);
        }
    }
    return concat("\n  outside the shape ", to_string(table.shape), ": ",
                  list_blocks(table, outside));
}

}  // namespace

std::vector<std::size_t> blocks_beside(const BlockTable& table, const Box& box) {
    const Corners inner(box);
    std::vector<std::pair<Index, std::size_t>> contacts;
    for (std::size_t axis = 0; axis < table.ndim(); ++axis) {
        for (const Index layer : {inner.view().lo(axis) - 1, inner.view().hi(axis)}) {
            if (layer < 0 || layer >= table.shape[axis]) continue;
            Corners face = inner;
            face.lo(axis) = layer;
            face.hi(axis) = layer + 1;
            for (const std::uint32_t block : table.find(Selection::of(face.view().box()))) {
                Corners shared = face;
                shared.clip(table.boxes[block]);
                contacts.emplace_back(-shared.view().size(), block);
            }
        }
    }
    std::ranges::sort(contacts);
    std::vector<std::size_t> blocks(contacts.size());
    std::ranges::transform(contacts, blocks.begin(), [](auto contact) { return contact.second; });
    return blocks;
}

std::string describe_block(const BlockTable& table, std::size_t block) {
    return concat(table.block_label(block), " at ", to_string(table.written_box(block)));
}

std::string Coverage::report() const {
    const BlockTable& table = *state_->table;
    const Index outside = outside_cells();
    std::string text = concat(table.label(), ": ");
    if (complete()) {
        text += concat("complete, ", cells(selected_cells()), " selected");
    } else {
        text += concat(missing_cells(), " of ", cells(selected_cells()), " selected ",
                       missing_cells() == 1 ? "was" : "were", " never written");
    }
    if (overlap_cells() > 0) text += concat("; ", overlap_cells(), " written more than once");
    if (outside > 0) text += concat("; ", outside, " written outside the shape");
    text += describe_gaps(*this) + describe_overlaps(*this);
    if (outside > 0) text += list_outside(table);
    return text;
}

}  // namespace hyperslab
