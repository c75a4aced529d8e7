#include "io/block_cache.hpp"

#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

/// With the bookkeeping, so that tiny blocks cannot fill memory either.
std::size_t cost_bytes(const Buffer& block) { return block.size() + 256; }

}  // namespace

std::shared_ptr<const Buffer> BlockCache::find(const Key& key) {
    const std::scoped_lock lock(fork_lock());
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    return found->second->second;
}

void BlockCache::insert(const Key& key, std::shared_ptr<const Buffer> block) {
    Entries dropped;  // freed after the lock is released
    const std::scoped_lock lock(fork_lock());
    if (capacity_bytes_ == 0 || by_key_.contains(key)) return;
    held_bytes_ += cost_bytes(*block);
    newest_first_.emplace_front(key, std::move(block));
    by_key_.emplace(key, newest_first_.begin());
    while (held_bytes_ > capacity_bytes_ && newest_first_.size() > 1) {
        const auto oldest = std::prev(newest_first_.end());
        held_bytes_ -= cost_bytes(*oldest->second);
        by_key_.erase(oldest->first);
        dropped.splice(dropped.begin(), newest_first_, oldest);
    }
}

void BlockCache::clear() {
    Entries dropped;
    const std::scoped_lock lock(fork_lock());
    dropped.swap(newest_first_);
    by_key_.clear();
    held_bytes_ = 0;
}

}  // namespace hyperslab
