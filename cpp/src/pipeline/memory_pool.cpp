#include "pipeline/memory_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>

#include "system/buffer.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab::pipeline {
namespace {

/// malloc recycles anything smaller well enough.
constexpr std::size_t min_pooled_bytes = std::size_t{32} << 10;
constexpr std::uint64_t idle_batches = 4;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

MemoryPool::Allocation allocate_aligned(std::size_t size_bytes, std::size_t alignment) {
    void* data = std::aligned_alloc(alignment, size_bytes);
    if (data != nullptr && alignment == huge_page_bytes) madvise(data, size_bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(data), [](std::byte* bytes) { std::free(bytes); }};
}

}  // namespace

void MemoryPool::Release::operator()(std::byte* data) const noexcept {
    if (!pool) return std::free(data);
    // Not moved into the pool, so that it is never freed under the lock.
    const Allocation held = std::move(allocation);
    const std::lock_guard lock(fork_lock());
    if (pool->closed_) return;
    try {
        pool->idle_.emplace(size_bytes, Idle{held, pool->batches_});
    } catch (const std::bad_alloc&) {
        return;  // It is freed instead of kept.
    }
}

MemoryPool::Memory MemoryPool::try_take(std::size_t size_bytes) {
    if (size_bytes < min_pooled_bytes && !allocator_) {
        return {static_cast<std::byte*>(std::malloc(std::max<std::size_t>(size_bytes, 1))),
                Release{nullptr, size_bytes, nullptr}};
    }
    if (size_bytes > PTRDIFF_MAX) return {};
    size_bytes = std::max(size_bytes, cache_line_bytes);
    const auto lend = [this](Allocation allocation, std::size_t size) {
        std::byte* const data = allocation.get();
        return Memory(data, Release{shared_from_this(), size, std::move(allocation)});
    };
    {
        const std::lock_guard lock(fork_lock());
        const auto fit = idle_.lower_bound(size_bytes);
        if (fit != idle_.end() && fit->first / 2 <= size_bytes) {
            Memory memory = lend(std::move(fit->second.allocation), fit->first);
            idle_.erase(fit);
            return memory;
        }
    }
    const std::size_t alignment =
        size_bytes >= huge_page_bytes ? huge_page_bytes : cache_line_bytes;
    // Coarse sizes let batches of nearly equal size share memory.
    size_bytes = round_up(size_bytes, std::max(alignment, std::bit_floor(size_bytes) / 8));
    return lend(allocator_ ? allocator_(size_bytes) : allocate_aligned(size_bytes, alignment),
                size_bytes);
}

MemoryPool::Memory MemoryPool::take(std::size_t size_bytes) {
    Memory memory = try_take(size_bytes);
    if (!memory) throw std::bad_alloc();
    return memory;
}

void MemoryPool::age() {
    IdleBySize stale;  // Freed after the lock is released.
    const std::lock_guard lock(fork_lock());
    ++batches_;
    for (auto next = idle_.begin(); next != idle_.end();) {
        const auto entry = next++;
        if (entry->second.since + idle_batches < batches_) stale.insert(idle_.extract(entry));
    }
}

void MemoryPool::close() {
    IdleBySize stale;
    const std::lock_guard lock(fork_lock());
    closed_ = true;
    stale.swap(idle_);
}

}  // namespace hyperslab::pipeline
