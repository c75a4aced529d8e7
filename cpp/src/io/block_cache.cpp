#include "io/block_cache.hpp"

#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

/// With the bookkeeping, so that tiny blocks cannot fill memory either.
std::size_t cost_bytes(const Buffer& block) { return block.size() + 256; }

constexpr std::size_t min_caches = BlockCache::process_bytes / BlockCache::default_bytes;
/// Under the lock.
std::size_t all_held_bytes = 0;

}  // namespace

BlockCache::Caches& BlockCache::in_use() {
    // Never destroyed, since files may be closed later than any static.
    static auto* const caches = new Caches;
    return *caches;
}

void BlockCache::mark_used() { in_use().splice(in_use().begin(), in_use(), place_); }

void BlockCache::drop_oldest(Entries& dropped) {
    const auto oldest = std::prev(newest_first_.end());
    held_bytes_ -= cost_bytes(*oldest->second);
    all_held_bytes -= cost_bytes(*oldest->second);
    by_key_.erase(oldest->first);
    dropped.splice(dropped.begin(), newest_first_, oldest);
    if (newest_first_.empty()) in_use().erase(place_);
}

std::shared_ptr<const Buffer> BlockCache::find(const Key& key) {
    const std::scoped_lock lock(fork_lock());
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
    mark_used();
    return found->second->second;
}

void BlockCache::insert(const Key& key, std::shared_ptr<const Buffer> block) {
    Entries dropped;  // freed after the lock is released
    const std::scoped_lock lock(fork_lock());
    if (capacity_bytes_ == 0 || by_key_.contains(key)) return;
    Caches own{this};
    Entries added{{key, std::move(block)}};
    by_key_.emplace(key, added.begin());
    // Nothing throws from here on.
    if (newest_first_.empty()) {
        place_ = own.begin();
        in_use().splice(in_use().begin(), own);
    }
    mark_used();
    const std::size_t cost = cost_bytes(*added.front().second);
    newest_first_.splice(newest_first_.begin(), added);
    held_bytes_ += cost;
    all_held_bytes += cost;
    while (held_bytes_ > capacity_bytes_ && newest_first_.size() > 1) drop_oldest(dropped);
    // A few files may each have one block of any size, and be read by turns.
    while (all_held_bytes > process_bytes && in_use().size() > min_caches) {
        in_use().back()->drop_oldest(dropped);
    }
}

void BlockCache::clear() {
    Entries dropped;
    const std::scoped_lock lock(fork_lock());
    while (!newest_first_.empty()) drop_oldest(dropped);
}

}  // namespace hyperslab
