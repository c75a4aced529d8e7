// Keeps the disk busy during a read that skips through its files.
#pragma once

#include <atomic>
#include <cstddef>

#include "read/schedule.hpp"

namespace hyperslab {

/// The kernel reads ahead only of sequential requests, and makes others wait for the disk one by
/// one. So once a request misses the page cache, this announces those of the coming tasks. Until
/// then it costs nothing. Thread-safe.
class ReadAhead {
   public:
    ReadAhead(const Plan& plan, const Schedule& schedule) : plan_(plan), schedule_(schedule) {}

    [[nodiscard]] bool started() const { return started_.load(std::memory_order_relaxed); }
    /// Announces this task and some after it, unless that is done.
    void announce_from(std::size_t task);

   private:
    void announce(const Task& task) const;

    const Plan& plan_;
    const Schedule& schedule_;
    std::atomic<bool> started_{false};
    std::atomic<std::size_t> next_task_{0};
};

}  // namespace hyperslab
