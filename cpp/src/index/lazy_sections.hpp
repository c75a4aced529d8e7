#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "codec/sections.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab {

/// The sections of a table's blocks, each found at its first use. Thread-safe.
class LazySections {
   public:
    LazySections() = default;
    /// A copy starts empty, since its blocks may yet change.
    LazySections(const LazySections& /*other*/) {}
    LazySections& operator=(const LazySections&) = delete;
    ~LazySections() = default;

    /// Null if `find()` gave none.
    template <class Find>
    const Sections* get(std::size_t block, const Find& find) const {
        std::unique_lock lock(fork_lock());
        auto entry = by_block_.find(block);
        if (entry == by_block_.end()) {
            lock.unlock();
            std::optional<Sections> found = find();
            lock.lock();
            entry = by_block_.try_emplace(block, std::move(found)).first;
        }
        const std::optional<Sections>& sections = entry->second;
        return sections ? &*sections : nullptr;
    }

   private:
    mutable std::map<std::size_t, std::optional<Sections>> by_block_;
};

}  // namespace hyperslab
