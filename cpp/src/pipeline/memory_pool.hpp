#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

namespace hyperslab::pipeline {

/// Recycles the memory of batches that nobody holds any longer, since faulting in fresh pages costs
/// more than reading a cached file into them. Thread-safe. Create it with `std::make_shared`.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
   public:
    struct Release {
        std::shared_ptr<MemoryPool> pool;
        std::size_t size_bytes;
        void operator()(std::byte* data) const noexcept;
    };
    /// Goes back to the pool when dropped, and may outlive every other user of it.
    using Memory = std::unique_ptr<std::byte, Release>;

    /// Uninitialised, and aligned for any cell. Null if the system has no such memory.
    Memory try_take(std::size_t size_bytes);
    /// The same, but throws std::bad_alloc.
    Memory take(std::size_t size_bytes);
    /// Call once per batch. Frees what the last few batches had no use for.
    void age();
    /// Frees what is idle now, and from now on whatever comes back.
    void close();

   private:
    struct Free {
        void operator()(std::byte* data) const noexcept;
    };
    struct Idle {
        std::unique_ptr<std::byte, Free> data;
        std::uint64_t since;
    };
    using IdleBySize = std::multimap<std::size_t, Idle>;

    IdleBySize idle_;
    std::uint64_t batches_ = 0;
    bool closed_ = false;
};

}  // namespace hyperslab::pipeline
