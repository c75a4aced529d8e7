#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "system/buffer.hpp"

namespace hyperslab {

/// Decoded blocks, dropping the least recently used first. Thread-safe.
///
/// The newest block stays even if it alone exceeds the capacity: otherwise reading it row by row
/// would decode it once per row. Beyond `process_bytes`, the caches that were idle longest give
/// way.
class BlockCache {
   public:
    static constexpr std::size_t default_bytes = std::size_t{32} << 20;
    /// For all caches together, since a training job has thousands of files open.
    static constexpr std::size_t process_bytes = std::size_t{256} << 20;

    struct Key {
        /// No later source equals it. It is not kept alive, since it may own this cache.
        std::weak_ptr<const void> source;
        std::uint64_t offset;
        std::uint64_t stored_bytes;
        std::uint64_t decoded_bytes;
        std::optional<std::size_t> section;

        bool operator<(const Key& other) const {
            if (source.owner_before(other.source)) return true;
            return !other.source.owner_before(source) &&
                   std::tie(offset, stored_bytes, decoded_bytes, section) <
                       std::tie(other.offset, other.stored_bytes, other.decoded_bytes,
                                other.section);
        }
    };

    /// A capacity of 0 keeps nothing.
    explicit BlockCache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}
    BlockCache(const BlockCache&) = delete;
    BlockCache& operator=(const BlockCache&) = delete;
    ~BlockCache() { clear(); }

    [[nodiscard]] std::size_t capacity_bytes() const { return capacity_bytes_; }
    /// Null if absent.
    std::shared_ptr<const Buffer> find(const Key& key);
    void insert(const Key& key, std::shared_ptr<const Buffer> block);
    void clear();

   private:
    using Entries = std::list<std::pair<Key, std::shared_ptr<const Buffer>>>;
    using Caches = std::list<BlockCache*>;
    /// These need the lock held.
    void drop_oldest(Entries& dropped);
    void mark_used();
    /// The caches that hold anything, the most recently used first.
    static Caches& in_use();

    /// In `in_use`, unless it is empty.
    Caches::iterator place_;
    std::size_t capacity_bytes_;
    std::size_t held_bytes_ = 0;
    Entries newest_first_;
    std::map<Key, Entries::iterator> by_key_;
};

}  // namespace hyperslab
