#include "read/conflicts.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "io/threads.hpp"
#include "read/fetcher.hpp"
#include "read/section_reader.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t compared_slab_bytes = std::size_t{1} << 20;

/// The picks of one block, packed in `memory`.
void load(const Coverage::State& state, std::size_t block, BoxView picks, std::byte* memory) {
    const BlockTable& table = *state.table;
    const PickView target = PickView::packed(memory, picks, table.type.size_bytes);
    Fetcher fetcher(table, state.selection);
    with_context([&] { return table.label(block); },
                 [&] {
                     const BlockRecord& record = table.blocks[block];
                     if (record.codec == BlockRecord::plain)
                         return fetcher.gather(block, picks, target);
                     if (const Sections* sections = sections_of(table, block))
                         return fetcher.gather(block, *sections, true, picks, target);
                     table.sources[record.source]->require(record.offset, record.stored_bytes);
                     const BlockCells cells(table, block, state.selection);
                     const auto decoded = fetcher.cached(block, true);
                     target.copy_from(cells.view(decoded->data() + cells.first_byte(picks), picks),
                                      picks);
                 });
}

/// One byte per cell: 1 where some block differs from the first.
Bytes compare(const Coverage::State& state, const std::vector<std::size_t>& blocks, BoxView picks) {
    const std::size_t cell_bytes = state.table->type.size_bytes;
    Bytes differs(static_cast<std::size_t>(picks.size()));
    const Scratch first(differs.size() * cell_bytes);
    const Scratch other(differs.size() * cell_bytes);
    load(state, blocks[0], picks, first.data());
    for (const std::size_t block : std::span(blocks).subspan(1)) {
        load(state, block, picks, other.data());
        if (std::memcmp(first.data(), other.data(), first.view().size()) == 0) continue;
        for (std::size_t cell = 0, at = 0; cell < differs.size(); ++cell, at += cell_bytes) {
            if (std::memcmp(first.data() + at, other.data() + at, cell_bytes) != 0) {
                differs[cell] = std::byte{1};
            }
        }
    }
    return differs;
}

}  // namespace

Index count_conflicts(const Coverage& coverage, int threads, const ArrayView* flags) {
    const Coverage::State& state = coverage.state();
    if (state.overlap_cells == 0 || state.table->type.size_bytes == 0) return 0;
    state.table->check_readable();
    const std::vector<Overlap> overlaps = overlapping_picks(state);
    const auto slab_cells = static_cast<Index>(compared_slab_bytes / state.table->type.size_bytes);
    std::atomic<Index> conflicts{0};
    parallel_for(overlaps.size(), threads, [&](std::size_t i) {
        for_each_slab(Corners(overlaps[i].box).view(), slab_cells, [&](BoxView slab) {
            poll_interrupt();
            Bytes differs = compare(state, overlaps[i].blocks, slab);
            conflicts += std::ranges::count(differs, std::byte{1});
            if (flags == nullptr) return;
            PickView::of_result(state.selection, *flags, 1)
                .copy_from(PickView::packed(differs.data(), slab, 1), slab);
        });
    });
    state.table->storage->check_unchanged();
    return conflicts;
}

}  // namespace hyperslab
