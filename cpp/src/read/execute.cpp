#include "read/execute.hpp"

#include <atomic>
#include <memory>

#include "index/listing.hpp"
#include "read/fetcher.hpp"
#include "read/read_ahead.hpp"
#include "read/schedule.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// Lets a task wait for all that started before it. Those never wait for it, so this always ends.
class TaskOrder {
   public:
    explicit TaskOrder(std::size_t tasks) : finished_(tasks) {}

    void finish(std::size_t task) {
        finished_[task] = 1;
        finished_[task].notify_all();
    }
    void await_earlier(std::size_t task) {
        for (std::size_t earlier = all_finished_below_; earlier < task; ++earlier) {
            finished_[earlier].wait(0);
        }
        all_finished_below_ = task;
    }

   private:
    std::vector<std::atomic<int>> finished_;
    std::atomic<std::size_t> all_finished_below_{0};
};

class Execution {
   public:
    Execution(const Plan& plan, const ArrayView& out, BytesView fill, int threads, bool is_alone)
        : plan_(plan),
          table_(plan.table()),
          schedule_(plan, threads),
          read_ahead_(plan, schedule_),
          result_(PickView::of_result(plan.selection(), out, table_.type.size_bytes)),
          fill_(fill),
          reads_around_(is_alone && schedule_.tasks.size() == 1 && plan.limits().concurrency > 0),
          order_(schedule_.overlapping_tasks) {}

    std::optional<Disagreement> run() {
        if (plan_.fills_first()) result_.fill(plan_.selection().space().view(), fill_.data());
        parallel_for(schedule_.tasks.size(), schedule_.threads, [this](std::size_t task) {
            if (task >= schedule_.overlapping_tasks) return run_task(task);
            try {
                run_task(task);
            } catch (...) {
                failed_ = true;
                order_.finish(task);
                throw;
            }
            order_.finish(task);
        });
        return std::move(disagreement_);
    }

   private:
    void run_task(std::size_t number) {
        table_.storage->check_open();
        const Task& task = schedule_.tasks[number];
        Fetcher fetcher(table_, plan_.selection());
        fetcher.follow(read_ahead_, number);
        if (reads_around_) fetcher.read_around();
        if (task.end_fragment - task.first_fragment > 1)
            fetcher.expect(task.offset, task.size_bytes);
        for (std::size_t i = task.first_fragment; i < task.end_fragment; ++i) {
            const Fragment& fragment = schedule_.fragments[i];
            if (fragment.block == Fragment::none) {
                result_.fill(schedule_.boxes[i], fill_.data());
                continue;
            }
            with_context([&] { return table_.label(fragment.block); },
                         [&] { run_fragment(number, fragment, schedule_.boxes[i], fetcher); });
        }
    }

    void run_fragment(std::size_t task, const Fragment& fragment, BoxView picks, Fetcher& fetcher) {
        const std::size_t cell_bytes = table_.type.size_bytes;
        const auto gather = [&](const PickView& target) {
            if (!fragment.by_sections) return fetcher.gather(fragment.block, picks, target);
            fetcher.gather(fragment.block, *sections_of(table_, fragment.block), fragment.use_cache,
                           picks, target);
        };
        if (table_.blocks[fragment.block].codec != BlockRecord::plain && !fragment.by_sections) {
            run_coded(task, fragment, picks, fetcher);
        } else if (is_staged(table_, fragment)) {
            const Scratch memory(static_cast<std::size_t>(picks.size()) * cell_bytes);
            const auto staged =
                PickView::packed(memory.data(), picks, cell_bytes, table_.column_major);
            gather(staged);
            deliver(task, fragment, picks, staged);
        } else {
            gather(result_);
        }
    }

    void run_coded(std::size_t task, const Fragment& fragment, BoxView picks, Fetcher& fetcher) {
        const BlockCells cells(table_, fragment.block, plan_.selection());
        const auto deliver_from = [&](std::byte* decoded) {
            deliver(task, fragment, picks, cells.view(decoded + cells.first_byte(picks), picks));
        };
        if (worth_caching(plan_, fragment.block, picks)) {
            if (const auto decoded = fetcher.cached(fragment.block, schedule_.use_cache)) {
                return deliver_from(decoded->data());
            }
        }
        const std::size_t decoded_bytes = table_.decoded_bytes(fragment.block);
        if (fragment.overlap == Fragment::none &&
            picks.size() == table_.boxes[fragment.block].size()) {
            if (std::byte* direct = cells.direct(result_, picks)) {
                return fetcher.decode(fragment.block, {direct, decoded_bytes});
            }
        }
        const Scratch decoded(decoded_bytes);
        fetcher.decode(fragment.block, decoded.view());
        deliver_from(decoded.data());
    }

    /// Writes the cells that the block wins. Those that it loses are compared with the result,
    /// once the later blocks, whose tasks started earlier, have written theirs.
    void deliver(std::size_t task, const Fragment& fragment, BoxView picks, const PickView& cells) {
        if (fragment.overlap == Fragment::none) return result_.copy_from(cells, picks);
        if (plan_.overwrites()) {
            if (!fragment.written) return compare(task, fragment.block, picks, cells);
            order_.await_earlier(task);
            return result_.copy_from(cells, picks);
        }
        const BoxList won = plan_.won_boxes(fragment.overlap, picks);
        for (std::size_t i = 0; i < won.size(); ++i) result_.copy_from(cells, won[i]);
        if (!plan_.compares()) return;
        const Listing<BoxMerger> lost = find_uncovered(picks, won, SIZE_MAX);
        for (std::size_t i = 0; i < lost.items.boxes().size(); ++i) {
            compare(task, fragment.block, lost.items.boxes()[i], cells);
        }
    }

    void compare(std::size_t task, std::uint32_t block, BoxView picks, const PickView& cells) {
        order_.await_earlier(task);
        if (failed_ || disagreement_ || result_.equals(cells, picks)) return;
        const Corners cell = first_difference(cells, picks);
        const Coverage::State& state = plan_.state();
        std::size_t winner = state.blocks.size() - 1;
        while (!state.boxes[winner].contains(cell.view())) --winner;
        Corners shared = plan_.selection().project(table_.boxes[block]);
        shared.clip(state.boxes[winner]);
        disagreement_ = {block, state.blocks[winner], shared.view().box()};
    }

    /// The first cell that differs from the result's. There must be one.
    [[nodiscard]] Corners first_difference(const PickView& cells, BoxView picks) const {
        Corners box(picks);
        for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
            while (box.view().count(axis) > 1) {
                Corners lower = box;
                lower.hi(axis) = box.lo(axis) + box.view().count(axis) / 2;
                (result_.equals(cells, lower.view()) ? box.lo(axis) : box.hi(axis)) =
                    lower.hi(axis);
            }
        }
        return box;
    }

    const Plan& plan_;
    const BlockTable& table_;
    const Schedule schedule_;
    ReadAhead read_ahead_;
    const PickView result_;
    BytesView fill_;
    bool reads_around_;
    TaskOrder order_;
    std::atomic<bool> failed_{false};
    /// Touched only after `await_earlier`, so by one task at a time.
    std::optional<Disagreement> disagreement_;
};

}  // namespace

std::optional<Disagreement> execute(const Plan& plan, const ArrayView& out, BytesView fill,
                                    int threads, bool is_alone) {
    if (plan.result_bytes() == 0) return std::nullopt;
    return Execution(plan, out, fill, threads, is_alone).run();
}

}  // namespace hyperslab
