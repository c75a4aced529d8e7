#include "reduce/reduce.hpp"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "comm/agreement.hpp"
#include "read/read.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// A thread may be this many tiles ahead of the slowest.
constexpr std::size_t slots_per_lane = 4;
constexpr double progress_step_bytes = 16 << 20;

/// One rank's side of a reduction.
class Stream {
   public:
    Stream(const TablePtr& table, const Selection& selection, const ReduceOptions& options,
           Reducer& reducer, const Feed* feed)
        : table_(table),
          selection_(selection),
          options_(options),
          reducer_(reducer),
          feed_(feed),
          cell_bytes_(feed != nullptr ? feed->size.cell_bytes
                                      : static_cast<Index>(table->type.size_bytes)),
          lenient_(options.read) {
        lenient_.on_gap = OnGap::fill;
    }

    /// Finds this rank's tiles, and judges their gaps.
    void plan(int rank, int ranks) {
        selection_.check_within(table_->shape);
        if (!selection_.rises()) throw std::invalid_argument("a reduction's lists must rise");
        if (feed_ == nullptr) check_table();
        bands_ = reducer_.find_bands(*table_, selection_, feed_ == nullptr && table_->column_major);
        // A gap is one cell here, however vast.
        const TileSize size = feed_ != nullptr
                                  ? feed_->size
                                  : TileSize{.cell_bytes = cell_bytes_, .cuts_gaps = false};
        for (std::size_t band = 0; band < bands_.size(); ++band) {
            const BoxList found =
                find_cache_tiles(*table_, selection_.part(bands_[band]), rank, ranks, size);
            BoxList& tiles = tiles_.emplace_back(found.ndim());
            for (std::size_t i = 0; i < found.size(); ++i) {
                tiles.push_back(Corners(found[i]).moved_by(bands_[band]).view());
                total_bytes_ += bytes_of(found[i]);
            }
            if (findings_.gaps.empty()) {
                findings_.gaps = judge_tiles(table_, selection_, tiles, options_.read.on_gap);
            }
        }
    }

    [[nodiscard]] std::size_t band_count() const { return bands_.size(); }
    [[nodiscard]] const Findings& findings() const { return findings_; }

    void run(std::size_t band) {
        const BoxList& tiles = tiles_[band];
        const int lanes = std::min<int>(count_lanes(*table_, tiles, cell_bytes_, lenient_.threads),
                                        Reducer::slots);
        const int threads = lanes == 1 ? lenient_.threads : 1;
        const std::size_t slots = lanes == 1 ? 1 : std::min(slots_per_lane * lanes, Reducer::slots);
        const std::thread::id caller = std::this_thread::get_id();
        std::vector<Warnings> warned(slots);
        reducer_.start(bands_[band]);
        const auto work = [&](std::size_t tile, std::size_t slot) {
            if (feed_ != nullptr) {
                feed_->add(slot, tiles[tile], threads);
            } else {
                warned[slot] = read_tile(slot, tiles[tile], threads);
            }
            done_bytes_ += bytes_of(tiles[tile]);
            if (std::this_thread::get_id() == caller &&
                done_bytes_ >= told_bytes_ + progress_step_bytes) {
                tell_progress();
            }
        };
        parallel_in_order(tiles.size(), lanes, slots, work, [&](std::size_t slot) {
            reducer_.settle(slot);
            if (findings_.overlaps.empty()) findings_.overlaps.swap(warned[slot]);
        });
        poll_interrupt();
        if (!tiles.empty()) tell_progress();
    }

   private:
    void check_table() const {
        table_->check_readable();
        if (reducer_.weighted() || reducer_.types().size() != 1 ||
            reducer_.types()[0].size_bytes != table_->type.size_bytes) {
            throw std::invalid_argument(concat(table_->label(), " has cells of another type"));
        }
    }

    [[nodiscard]] double bytes_of(BoxView tile) const {
        return static_cast<double>(tile.size()) * static_cast<double>(cell_bytes_);
    }

    void tell_progress() {
        told_bytes_ = done_bytes_;
        if (options_.progress) options_.progress(told_bytes_, total_bytes_);
    }

    /// The cells keep the order that they have in the file.
    [[nodiscard]] ArrayView as_stored(std::byte* memory, BoxView tile,
                                      std::size_t cell_bytes) const {
        Extents counts = tile.box().count;
        if (table_->column_major) std::ranges::reverse(counts);
        ArrayView view = ArrayView::dense(memory, counts, cell_bytes);
        if (table_->column_major) std::ranges::reverse(view.strides);
        return view;
    }

    void add(std::size_t slot, MutableBytesView cells, Tile tile) const {
        const DataType& type = reducer_.types()[0];
        if (type.swapped) swap_bytes(cells, type.size_bytes);
        const BytesView column = cells;
        tile.columns = {&column, 1};
        reducer_.add(slot, tile);
    }

    [[nodiscard]] Warnings read_tile(std::size_t slot, BoxView box, int threads) const {
        const Read read(table_, selection_.part(box), lenient_);
        const Coverage::State& state = read.plan().state();
        if (state.blocks.empty()) {
            Bytes fill = options_.skip_gaps ? Bytes() : fill_cell(*table_, lenient_);
            add(slot, fill, {.box = box, .columns = {}, .uniform = true});
            return {};
        }
        const Scratch memory(read.plan().result_bytes());
        Warnings warnings = read.into(as_stored(memory.data(), box, cell_bytes_), threads);
        if (!options_.skip_gaps || state.missing_cells == 0) {
            add(slot, memory.view(), {.box = box, .columns = {}});
            return warnings;
        }
        const Scratch flags(box.size());
        write_mask(state, as_stored(flags.data(), box, 1));
        const CellMask written(flags.view());
        written.pack(memory.data(), memory.data(), cell_bytes_);
        add(slot, memory.view().first(written.marked() * cell_bytes_),
            {.box = box, .columns = {}, .kept = &written});
        return warnings;
    }

    const TablePtr& table_;
    const Selection& selection_;
    const ReduceOptions& options_;
    Reducer& reducer_;
    const Feed* feed_;
    Index cell_bytes_;
    ReadOptions lenient_;
    BoxList bands_;
    /// By band.
    std::vector<BoxList> tiles_;
    Findings findings_;
    std::atomic<double> done_bytes_ = 0;
    double told_bytes_ = 0;
    double total_bytes_ = 0;
};

}  // namespace

Warnings reduce(const Communicator& comm, const TablePtr& table, const Selection& selection,
                const ReduceOptions& options, Reducer& reducer, const Feed* feed) {
    Stream stream(table, selection, options, reducer, feed);
    fail_together(comm, [&] { stream.plan(comm.rank(), comm.size()); });
    for (std::size_t band = 0; band < stream.band_count(); ++band) {
        fail_together(comm, [&] { stream.run(band); });
        reducer.finish(comm);
    }
    return first_warnings(comm, stream.findings());
}

}  // namespace hyperslab
