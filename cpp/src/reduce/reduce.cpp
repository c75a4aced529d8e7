#include "reduce/reduce.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "collective/tiles.hpp"
#include "comm/agreement.hpp"
#include "number/dispatch.hpp"
#include "read/read.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// Small enough to be in the CPU's cache still when it is reduced.
constexpr Index usual_tile_bytes = Index{1} << 20;
constexpr Index max_tile_bytes = Index{32} << 20;
/// What all threads together may hold in tiles. Decoding takes up to twice as much again.
constexpr double tile_budget_bytes = 64 << 20;

/// Moves the cells that were written to the front, and returns them.
MutableBytesView drop_gaps(const Coverage::State& state, MutableBytesView cells) {
    const std::size_t cell_bytes = state.table->type.size_bytes;
    const Scratch mask(cells.size() / cell_bytes);
    write_mask(state, ArrayView::dense(mask.data(), state.selection.counts(), 1));
    const MutableBytesView flags = mask.view();
    const auto is_written = [](std::byte flag) { return flag != std::byte{0}; };
    std::size_t kept_bytes = 0;
    for (auto first = flags.begin(); first != flags.end();) {
        const auto last = std::find_if_not(first, flags.end(), is_written);
        const std::size_t run_bytes = (last - first) * cell_bytes;
        std::memmove(cells.data() + kept_bytes, cells.data() + (first - flags.begin()) * cell_bytes,
                     run_bytes);
        kept_bytes += run_bytes;
        first = std::find_if(last, flags.end(), is_written);
    }
    return cells.first(kept_bytes);
}

/// The size of the slabs that a tile can be read in without decoding much twice, or 0.
std::size_t slab_bytes(const BlockTable& table, const Selection& tile) {
    std::size_t bytes = 0;
    for (const std::uint32_t block : table.find(tile)) {
        const Sections* sections = sections_of(table, block);
        if (sections == nullptr) return 0;
        bytes = std::max(bytes, portion_bytes(*sections));
    }
    return bytes;
}

/// Cuts the large tiles whose blocks have sections.
BoxList cut_by_sections(const BlockTable& table, const Selection& selection, const BoxList& tiles) {
    const auto cell_bytes = static_cast<Index>(table.type.size_bytes);
    BoxList slabs(table.ndim());
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        const bool large = tiles[i].size() > 8 * usual_tile_bytes / cell_bytes;
        const auto bytes =
            static_cast<Index>(large ? slab_bytes(table, selection.part(tiles[i])) : 0);
        for_each_slab(tiles[i], bytes > 0 ? bytes / cell_bytes : INT64_MAX,
                      [&](BoxView slab) { slabs.push_back(slab); });
    }
    return slabs;
}

class Stream {
   public:
    Stream(const ReduceOptions& options, Reducer& reducer, Findings& findings)
        : options_(options), reducer_(reducer), findings_(findings), lenient_(options.read) {
        lenient_.on_gap = OnGap::fill;
        if (lenient_.threads <= 0) lenient_.threads = default_threads();
    }

    /// Plans one rank's share of a selection, and judges its gaps.
    void add(const TablePtr& table, const Selection& selection, int rank, int ranks) {
        const auto cell_bytes = static_cast<Index>(table->type.size_bytes);
        const BoxList tiles =
            find_tiles(*table, selection, rank, ranks,
                       {usual_tile_bytes / cell_bytes, max_tile_bytes / cell_bytes});
        // A local array's blocks have no gaps, so there is at most one such warning.
        findings_.gaps = judge_tiles(table, selection, tiles, options_.read.on_gap);
        for (std::size_t i = 0; i < tiles.size(); ++i) total_bytes_ += bytes_of(*table, tiles[i]);
        if (tiles.empty()) return;
        shares_.push_back({table, selection, cut_by_sections(*table, selection, tiles)});
    }

    void run() {
        for (const Share& share : shares_) {
            for (std::size_t first = 0; first < share.tiles.size();) first = run_wave(share, first);
        }
    }

   private:
    struct Share {
        TablePtr table;
        Selection selection;
        BoxList tiles;
    };

    static double bytes_of(const BlockTable& table, BoxView tile) {
        return static_cast<double>(tile.size()) * static_cast<double>(table.type.size_bytes);
    }

    /// Returns where the next wave starts.
    std::size_t run_wave(const Share& share, std::size_t first) {
        const std::size_t count = std::min(Reducer::slots, share.tiles.size() - first);
        double largest_bytes = 0;
        for (std::size_t slot = 0; slot < count; ++slot) {
            const double bytes = bytes_of(*share.table, share.tiles[first + slot]);
            largest_bytes = std::max(largest_bytes, bytes);
            done_bytes_ += bytes;
        }
        const auto& sources = share.table->sources;
        const int concurrency = sources.empty() ? 0 : sources.front()->limits().concurrency;
        const auto lanes = static_cast<int>(std::clamp<double>(
            tile_budget_bytes / largest_bytes, 1, std::max(lenient_.threads, concurrency)));
        std::vector<Warnings> warned(count);
        parallel_for(count, lanes, [&](std::size_t slot) {
            const Read read(share.table, share.selection.part(share.tiles[first + slot]), lenient_);
            warned[slot] = reduce_tile(read, slot, lanes == 1 ? lenient_.threads : 1);
        });
        reducer_.settle();
        for (Warnings& warnings : warned) {
            if (findings_.overlaps.empty()) findings_.overlaps = std::move(warnings);
        }
        poll_interrupt();
        if (options_.progress) options_.progress(done_bytes_, total_bytes_);
        return first + count;
    }

    Warnings reduce_tile(const Read& read, std::size_t slot, int threads) const {
        const Coverage::State& state = read.plan().state();
        if (state.blocks.empty()) {
            Bytes fill = fill_cell(*state.table, lenient_);
            if (!options_.skip_gaps) reducer_.add(slot, fill, state.selected_cells);
            return {};
        }

        const Scratch memory(read.plan().result_bytes());
        const bool has_gaps_to_drop = options_.skip_gaps && state.missing_cells > 0;
        Extents counts = state.selection.counts();
        // The order of the cells does not matter here, so they keep the file's.
        const bool transposed = state.table->column_major && !has_gaps_to_drop;
        if (transposed) std::ranges::reverse(counts);
        ArrayView out = ArrayView::dense(memory.data(), counts, state.table->type.size_bytes);
        if (transposed) std::ranges::reverse(out.strides);
        Warnings warnings = read.into(out, threads);
        reducer_.add(slot, has_gaps_to_drop ? drop_gaps(state, memory.view()) : memory.view());
        return warnings;
    }

    const ReduceOptions& options_;
    Reducer& reducer_;
    Findings& findings_;
    ReadOptions lenient_;
    std::vector<Share> shares_;
    double done_bytes_ = 0;
    double total_bytes_ = 0;
};

}  // namespace

Reducer::Reducer(const DataType& type) : type_(type) {
    if (!with_number_type(type, [](auto /*number*/) {})) {
        throw std::invalid_argument("only real numbers, integers and booleans can be reduced");
    }
}

void Reducer::add(std::size_t slot, MutableBytesView cells, Index repeats) {
    if (type_.swapped) swap_bytes(cells, type_.size_bytes);
    add_native(slot, cells, repeats);
}

Warnings reduce(const Communicator& comm, const TablePtr& table, const Selection& selection,
                const ReduceOptions& options, Reducer& reducer) {
    Findings findings;
    Stream stream(options, reducer, findings);
    fail_together(comm, [&] {
        table->check_readable();
        if (table->type.size_bytes != reducer.type().size_bytes) {
            throw std::invalid_argument(concat(table->label(), " has cells of another type"));
        }
        if (!table->local) return stream.add(table, selection, comm.rank(), comm.size());
        for (std::size_t block = 0; block < table->blocks.size(); ++block) {
            // Small blocks are not cut, and would all go to one rank without this turn.
            const auto turned = static_cast<int>((comm.rank() + block) % comm.size());
            const TablePtr single = single_block(*table, block);
            const bool small = table->decoded_bytes(block) <= usual_tile_bytes;
            if (small && turned != 0) continue;
            stream.add(single, Selection::all(single->shape), turned, small ? 1 : comm.size());
        }
    });
    fail_together(comm, [&] { stream.run(); });
    reducer.combine(comm);
    return first_warnings(comm, findings);
}

}  // namespace hyperslab
