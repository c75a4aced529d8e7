#include "read/schedule.hpp"

#include <algorithm>
#include <utility>

#include "read/block_cells.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

constexpr double kib = 1024;
constexpr double mib = 1024 * kib;

// Work is measured in bytes copied.
constexpr double request_work = 8 * kib;
constexpr double work_per_decoded_byte = 8;
/// Less than this is done before another thread has joined in.
constexpr double min_shared_work = 96 * kib;
constexpr double max_task_work = 8 * mib;
constexpr double max_staged_bytes = 512 * kib;
/// Cells of the result's fastest axis that a transposed fragment keeps together.
constexpr Index transposed_run = 32;
/// The stored and the decoded section, and Blosc's own four.
constexpr double buffers_per_section = 6;
/// What all threads together may hold in blocks, beside a tenth of the result.
constexpr double scratch_budget_bytes = 60 * mib;

double cell_bytes_of(const BlockTable& table, BoxView picks) {
    return static_cast<double>(picks.size()) * static_cast<double>(table.type.size_bytes);
}

std::size_t count_touched(const BlockCells& cells, const Sections& sections, BoxView picks) {
    std::size_t count = 0;
    const auto skip_bytes = static_cast<Index>(sections.usual_bytes());
    cells.for_each_window(picks, skip_bytes, INT64_MAX, [&](BoxView window) {
        const auto first = static_cast<std::uint64_t>(cells.first_byte(window));
        const std::uint64_t last = first + static_cast<std::uint64_t>(cells.span_bytes(window)) - 1;
        count += sections.holding(last) - sections.holding(first) + 1;
    });
    return count;
}

class Scheduler {
   public:
    Scheduler(const Plan& plan, Schedule& schedule)
        : plan_(plan),
          state_(plan.state()),
          table_(plan.table()),
          schedule_(schedule),
          limits_(plan.limits()),
          max_batched_bytes_(limits_.request_bytes / (limits_.concurrency > 0 ? 2 : 8)) {}

    void run(int max_threads) {
        const double work = survey();
        if (work >= min_shared_work || limits_.concurrency > 0) {
            const auto request_bytes = static_cast<double>(limits_.request_bytes);
            const double budget = scratch_budget_bytes + limits_.concurrency * request_bytes +
                                  static_cast<double>(plan_.result_bytes()) / 10 - cached_bytes_;
            const int wanted =
                std::max(max_threads > 0 ? max_threads : default_threads(), limits_.concurrency);
            schedule_.threads = static_cast<int>(std::clamp<double>(
                budget / std::max(max_scratch_bytes_, request_bytes), 1, wanted));
        }
        task_work_ = schedule_.threads == 1 ? max_task_work
                                            : std::clamp(work / (4 * schedule_.threads),
                                                         min_shared_work / 2, max_task_work);
        schedule_.fragments.reserve(state_.blocks.size());
        schedule_.boxes.reserve(state_.blocks.size());
        schedule_.tasks.reserve(state_.blocks.size());

        const auto overlaps = static_cast<std::uint32_t>(state_.overlapping.size());
        for (std::uint32_t overlap = 0; plan_.overwrites() && overlap < overlaps; ++overlap) {
            add_block(state_.overlapping[overlap], overlap);
        }
        for (std::uint32_t overlap = overlaps; overlap-- > 0;) {
            if (plan_.overwrites() ? plan_.compares() : plan_.uses(overlap)) {
                add_block(state_.overlapping[overlap], overlap, !plan_.overwrites());
            }
        }
        schedule_.overlapping_tasks = schedule_.tasks.size();
        auto overlapping = state_.overlapping.begin();
        for (std::size_t place = 0; place < state_.blocks.size(); ++place) {
            if (overlapping != state_.overlapping.end() && *overlapping == place) {
                ++overlapping;
            } else {
                add_block(place, Fragment::none);
            }
        }
        add_gaps();
        spread_tasks();
    }

   private:
    /// Returns the total work.
    double survey() {
        const auto cell_bytes = static_cast<double>(table_.type.size_bytes);
        double work = static_cast<double>(state_.missing_cells) * cell_bytes;
        for (std::size_t place = 0; place < state_.blocks.size(); ++place) {
            const std::uint32_t block = state_.blocks[place];
            if (table_.blocks[block].codec == BlockRecord::plain) {
                work += plain_work({table_, block, state_.selection}, state_.boxes[place]);
            } else {
                work +=
                    request_work + work_per_decoded_byte * survey_coded(block, state_.boxes[place]);
            }
        }
        if (cached_entries_ > 1 &&
            cached_bytes_ > static_cast<double>(table_.storage->cache().capacity_bytes())) {
            schedule_.use_cache = false;
            cached_bytes_ = 0;
        }
        return work;
    }

    /// Notes the memory that a compressed block needs, and returns how many bytes are decoded.
    double survey_coded(std::uint32_t block, BoxView picks) {
        const BlockRecord& record = table_.blocks[block];
        auto decoded_bytes = static_cast<double>(table_.decoded_bytes(block));
        const double buffers = table_.codecs[record.codec].size() > 1 ? 2 : 1;
        double scratch_bytes = static_cast<double>(record.stored_bytes) + buffers * decoded_bytes;
        std::size_t entries = 1;
        if (const Sections* sections = sections_of(table_, block)) {
            entries = count_touched({table_, block, state_.selection}, *sections, picks);
            const auto section_bytes = static_cast<double>(sections->usual_bytes());
            decoded_bytes = std::min(decoded_bytes, static_cast<double>(entries) * section_bytes);
            scratch_bytes = buffers_per_section * section_bytes;
            if (!state_.overlapping.empty()) {
                scratch_bytes += static_cast<double>(portion_bytes(*sections));
            }
        }
        max_scratch_bytes_ = std::max(max_scratch_bytes_, scratch_bytes);
        if (worth_caching(plan_, block, picks)) {
            cached_entries_ += entries;
            cached_bytes_ += decoded_bytes;
        }
        return decoded_bytes;
    }

    /// Reading the whole span, or each run on its own, whichever is less.
    [[nodiscard]] double plain_work(const BlockCells& cells, BoxView picks) const {
        auto runs = static_cast<double>(picks.size());
        if (picks.ndim() > 0) {
            const std::size_t fastest = cells.axis(picks.ndim() - 1);
            if (state_.selection.axes[fastest].dense()) {
                runs /= static_cast<double>(picks.count(fastest));
            }
        }
        const double used_bytes = cell_bytes_of(table_, picks);
        const auto span_bytes = static_cast<double>(cells.span_bytes(picks));
        return std::min(std::max(span_bytes, used_bytes) + request_work,
                        used_bytes + runs * request_work);
    }

    void add_block(std::size_t place, std::uint32_t overlap, bool written = true) {
        Fragment fragment{.block = state_.blocks[place], .overlap = overlap, .written = written};
        const BlockRecord& record = table_.blocks[fragment.block];
        if (sections_of(table_, fragment.block) != nullptr) {
            fragment.by_sections = true;
            fragment.use_cache =
                schedule_.use_cache && worth_caching(plan_, fragment.block, state_.boxes[place]);
        } else if (record.codec != BlockRecord::plain) {
            const bool small = table_.decoded_bytes(fragment.block) <= max_batched_bytes_;
            add_fragment(fragment, state_.boxes[place], record.offset,
                         small ? record.stored_bytes : 0);
            return;
        }
        Corners picks(state_.boxes[place]);
        add_halves(fragment, {table_, fragment.block, state_.selection}, picks);
    }

    [[nodiscard]] bool is_too_large(const Fragment& fragment, const BlockCells& cells,
                                    BoxView box) const {
        if (fragment.by_sections) {
            return std::cmp_greater(cells.span_bytes(box),
                                    portion_bytes(*sections_of(table_, fragment.block)));
        }
        // Where requests take long, no task waits for one after another.
        return (limits_.concurrency > 0
                    ? std::cmp_greater(cells.span_bytes(box), limits_.request_bytes)
                    : plain_work(cells, box) > task_work_) ||
               (is_staged(table_, fragment) && cell_bytes_of(table_, box) > max_staged_bytes);
    }

    /// Halves the slowest axis until the fragments are small enough.
    void add_halves(const Fragment& fragment, const BlockCells& cells, Corners& picks) {
        const BoxView box = picks.view();
        if (is_too_large(fragment, cells, box)) {
            for (std::size_t depth = 0; depth < box.ndim(); ++depth) {
                const std::size_t axis = cells.axis(depth);
                const bool transposed = depth == 0 && table_.column_major && box.ndim() > 1;
                if (box.count(axis) < 2 * (transposed ? transposed_run : 1)) continue;
                const Index lo = box.lo(axis);
                const Index hi = box.hi(axis);
                picks.hi(axis) = lo + (hi - lo) / 2;
                add_halves(fragment, cells, picks);
                picks.lo(axis) = std::exchange(picks.hi(axis), hi);
                add_halves(fragment, cells, picks);
                picks.lo(axis) = lo;
                return;
            }
        }
        const auto first_byte = static_cast<std::uint64_t>(cells.first_byte(box));
        const bool may_batch = table_.swap_unit_bytes == 0 && !fragment.by_sections;
        add_fragment(fragment, box, table_.blocks[fragment.block].offset + first_byte,
                     may_batch ? static_cast<std::uint64_t>(cells.span_bytes(box)) : 0);
    }

    /// Small fragments that follow each other in a file share a task. `size_bytes` 0 keeps it
    /// apart.
    void add_fragment(const Fragment& fragment, BoxView picks, std::uint64_t offset,
                      std::uint64_t size_bytes) {
        if (size_bytes > max_batched_bytes_ || fragment.overlap != Fragment::none) size_bytes = 0;
        const std::size_t place = schedule_.fragments.size();
        schedule_.fragments.push_back(fragment);
        schedule_.boxes.push_back(picks);

        if (size_bytes > 0 && !schedule_.tasks.empty() && schedule_.tasks.back().size_bytes > 0) {
            Task& batch = schedule_.tasks.back();
            const std::uint32_t source = table_.blocks[fragment.block].source;
            const std::uint64_t end = batch.offset + batch.size_bytes;
            if (source == table_.blocks[schedule_.fragments[place - 1].block].source &&
                offset >= end && offset + size_bytes - batch.offset <= limits_.request_bytes &&
                offset - end <= table_.sources[source]->limits().skip_bytes) {
                batch.size_bytes = offset + size_bytes - batch.offset;
                ++batch.end_fragment;
                return;
            }
        }
        schedule_.tasks.push_back({place, place + 1, offset, size_bytes});
    }

    void add_gaps() {
        const auto max_cells =
            static_cast<Index>(task_work_ / static_cast<double>(table_.type.size_bytes));
        const BoxList& gaps = plan_.gaps();
        for (std::size_t i = 0; i < gaps.size(); ++i) {
            for_each_slab(gaps[i], max_cells, [&](BoxView slab) {
                add_fragment({Fragment::none, Fragment::none}, slab, 0, 0);
            });
        }
    }

    /// Neighbouring tasks write to the same pages of a fresh result, and would wait for each other
    /// while the kernel clears them. So each thread starts in a stretch of its own.
    void spread_tasks() {
        const auto lanes = static_cast<std::size_t>(schedule_.threads);
        const auto free = std::span(schedule_.tasks).subspan(schedule_.overlapping_tasks);
        if (lanes == 1 || free.size() <= lanes) return;
        const std::vector<Task> in_order(free.begin(), free.end());
        const std::size_t length = (free.size() + lanes - 1) / lanes;
        auto next = free.begin();
        for (std::size_t first = 0; first < length; ++first) {
            for (std::size_t i = first; i < free.size(); i += length) *next++ = in_order[i];
        }
    }

    const Plan& plan_;
    const Coverage::State& state_;
    const BlockTable& table_;
    Schedule& schedule_;
    const RequestLimits limits_;
    /// Of a block that shares a request. Sharing costs a copy, which counts only if requests are
    /// quick.
    const std::uint64_t max_batched_bytes_;
    double task_work_ = max_task_work;
    double max_scratch_bytes_ = max_staged_bytes;
    double cached_bytes_ = 0;
    std::size_t cached_entries_ = 0;
};

}  // namespace

Schedule::Schedule(const Plan& plan, int max_threads) : boxes(plan.table().ndim()) {
    Scheduler(plan, *this).run(max_threads);
}

bool worth_caching(const Plan& plan, std::size_t block, BoxView picks) {
    if (plan.reread()) return true;
    const BlockTable& table = plan.table();
    const BoxView box = table.boxes[block];
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        if (picks.count(axis) < std::min(box.hi(axis), table.shape[axis]) - box.lo(axis))
            return true;
    }
    return false;
}

}  // namespace hyperslab
