#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>

namespace hyperslab::pipeline {

/// Recycles the memory of batches that nobody holds any longer, since faulting in fresh pages costs
/// more than reading a cached file into them. Thread-safe. Create it with `std::make_shared`.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
   public:
    using Allocation = std::shared_ptr<std::byte>;
    /// Gives memory of a special kind, such as pinned. Any thread may call it.
    using Allocator = std::function<Allocation(std::size_t size_bytes)>;

    explicit MemoryPool(Allocator allocator = {}) : allocator_(std::move(allocator)) {}

    struct Release {
        /// Null, like `allocation`, for memory from malloc that is not worth keeping.
        std::shared_ptr<MemoryPool> pool;
        std::size_t size_bytes;
        mutable Allocation allocation;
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
    struct Idle {
        Allocation allocation;
        std::uint64_t since;
    };
    using IdleBySize = std::multimap<std::size_t, Idle>;

    Allocator allocator_;
    IdleBySize idle_;
    std::uint64_t batches_ = 0;
    bool closed_ = false;
};

}  // namespace hyperslab::pipeline
