#include "read/read_ahead.hpp"

#include <algorithm>

#include "read/block_cells.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t tasks_ahead = 16;
/// A disk delivers this much in less time than it spends on another request.
constexpr Index disk_skip_bytes = 32 << 10;
/// Longer stretches are sequential enough for the kernel, whose own read-ahead costs less.
constexpr std::uint64_t max_announced_bytes = 1 << 20;

}  // namespace

void ReadAhead::announce_from(std::size_t task) {
    started_.store(true, std::memory_order_relaxed);
    const std::size_t end = std::min(task + tasks_ahead, schedule_.tasks.size());
    for (std::size_t next = next_task_; next < end; next = next_task_) {
        const std::size_t claimed = std::max(next, task);
        if (next_task_.compare_exchange_weak(next, claimed + 1)) announce(schedule_.tasks[claimed]);
    }
}

void ReadAhead::announce(const Task& task) const {
    const std::uint32_t block = schedule_.fragments[task.first_fragment].block;
    if (block == Fragment::none) return;
    const BlockTable& table = plan_.table();
    const BlockRecord& record = table.blocks[block];
    const auto stretch = [&](std::uint64_t offset, std::uint64_t size_bytes) {
        if (size_bytes <= max_announced_bytes) {
            table.sources[record.source]->announce(offset, size_bytes);
        }
    };
    if (task.size_bytes > 0) return stretch(task.offset, task.size_bytes);
    if (record.codec != BlockRecord::plain) return stretch(record.offset, record.stored_bytes);

    const BlockCells cells(table, block, plan_.selection());
    cells.for_each_window(
        schedule_.boxes[task.first_fragment], disk_skip_bytes, INT64_MAX, [&](BoxView window) {
            stretch(record.offset + static_cast<std::uint64_t>(cells.first_byte(window)),
                    static_cast<std::uint64_t>(cells.span_bytes(window)));
        });
}

}  // namespace hyperslab
