#pragma once

#include <mutex>

namespace hyperslab {

/// Guards shared bookkeeping (descriptors, caches) for a few instructions at a time. `fork` takes
/// it first, so a child never inherits it locked or the state half changed. Never hold it over I/O.
std::mutex& fork_lock();

}  // namespace hyperslab
