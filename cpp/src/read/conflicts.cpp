#include "read/conflicts.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "read/fetcher.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t compared_slab_bytes = std::size_t{1} << 20;
/// A slab that this many blocks cross is compared in one go, instead of overlap by overlap.
constexpr std::size_t many_crossing = 32;
/// The threads start on the parts that were found once these name so many blocks.
constexpr std::size_t batch_blocks = std::size_t{1} << 16;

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

/// The cells of a slab as the blocks so far left them, and whether those agreed.
class Comparison {
   public:
    Comparison(BoxView slab, std::size_t cell_bytes)
        : slab_(slab),
          cell_bytes_(cell_bytes),
          cells_(static_cast<std::size_t>(slab.size()) * cell_bytes),
          marks_(static_cast<std::size_t>(slab.size()), unseen) {}

    void add(const Coverage::State& state, std::uint32_t place) {
        Corners shared(slab_);
        if (!shared.clip(state.boxes[place])) return;
        const BoxView picks = shared.view();
        const auto count = static_cast<std::size_t>(picks.size());
        const Scratch memory(count * (2 * cell_bytes_ + 1));
        std::byte* const own = memory.data();
        std::byte* const earlier = own + count * cell_bytes_;
        std::byte* const marks = earlier + count * cell_bytes_;
        const PickView all_cells = PickView::packed(cells_.data(), slab_, cell_bytes_);
        const PickView all_marks = PickView::packed(marks_.data(), slab_, 1);

        load(state, state.blocks[place], picks, own);
        PickView::packed(earlier, picks, cell_bytes_).copy_from(all_cells, picks);
        PickView::packed(marks, picks, 1).copy_from(all_marks, picks);
        const bool all_equal = std::memcmp(own, earlier, count * cell_bytes_) == 0;
        for (std::size_t cell = 0, at = 0; !all_equal && cell < count; ++cell, at += cell_bytes_) {
            if (marks[cell] == agreed && std::memcmp(own + at, earlier + at, cell_bytes_) != 0) {
                marks[cell] = differing;
            }
        }
        std::replace(marks, marks + count, unseen, agreed);
        all_cells.copy_from(PickView::packed(own, picks, cell_bytes_), picks);
        all_marks.copy_from(PickView::packed(marks, picks, 1), picks);
    }

    /// One byte per cell: 1 where two blocks differ.
    Bytes flags() && {
        for (std::byte& mark : marks_) mark = static_cast<std::byte>(mark == differing);
        return std::move(marks_);
    }

   private:
    static constexpr std::byte unseen{0};
    static constexpr std::byte agreed{1};
    static constexpr std::byte differing{2};

    BoxView slab_;
    std::size_t cell_bytes_;
    Bytes cells_;
    Bytes marks_;
};

class ConflictCounter final : public InterruptibleVisitor {
   public:
    ConflictCounter(const Coverage::State& state, int threads, const ArrayView* flags)
        : state_(state),
          threads_(threads),
          flags_(flags),
          slab_cells_(static_cast<Index>(compared_slab_bytes / state.table->type.size_bytes)),
          parts_(state.boxes.ndim()) {}

    bool visit(BoxView part, PlacesView covering, PlacesView crossing) override {
        if (covering.size() + crossing.size() < 2) return false;
        if (covering.size() < 2 && (crossing.size() < many_crossing || part.size() > slab_cells_)) {
            return true;
        }
        parts_.push_back(part);
        for (const PlacesView overlaps : {covering, crossing}) {
            for (const std::uint32_t overlap : overlaps)
                places_.push_back(state_.overlapping[overlap]);
        }
        first_place_.push_back(places_.size());
        if (places_.size() >= batch_blocks) compare_batch();
        return false;
    }

    Index finish() {
        compare_batch();
        return conflicts_;
    }

   private:
    void compare_batch() {
        parallel_for(parts_.size(), threads_, [this](std::size_t part) {
            for_each_slab(parts_[part], slab_cells_, [&](BoxView slab) { compare(part, slab); });
        });
        parts_.truncate(0);
        places_.clear();
        first_place_.resize(1);
    }

    void compare(std::size_t part, BoxView slab) {
        Comparison comparison(slab, state_.table->type.size_bytes);
        for (std::size_t i = first_place_[part]; i < first_place_[part + 1]; ++i) {
            poll_interrupt();
            comparison.add(state_, places_[i]);
        }
        Bytes differs = std::move(comparison).flags();
        conflicts_ += std::ranges::count(differs, std::byte{1});
        if (flags_ == nullptr) return;
        PickView::of_result(state_.selection, *flags_, 1)
            .copy_from(PickView::packed(differs.data(), slab, 1), slab);
    }

    const Coverage::State& state_;
    int threads_;
    const ArrayView* flags_;
    Index slab_cells_;
    BoxList parts_;
    /// Of the blocks in each part.
    std::vector<std::uint32_t> places_;
    std::vector<std::size_t> first_place_{0};
    std::atomic<Index> conflicts_{0};
};

}  // namespace

Index count_conflicts(const Coverage& coverage, int threads, const ArrayView* flags) {
    const Coverage::State& state = coverage.state();
    if (state.overlap_cells == 0 || state.table->type.size_bytes == 0) return 0;
    state.table->check_readable();
    ConflictCounter counter(state, threads, flags);
    partition(state.selection.space().view(), state.overlapping_boxes(), counter);
    const Index conflicts = counter.finish();
    state.table->check_unchanged(state.blocks);
    return conflicts;
}

}  // namespace hyperslab
