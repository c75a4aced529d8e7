#include "system/fork_lock.hpp"

#include <pthread.h>

namespace hyperslab {
namespace {

constinit std::mutex lock;

void acquire() noexcept { lock.lock(); }
void release() noexcept { lock.unlock(); }

// Registered at load time, so that no thread can be halfway through it when another forks.
[[maybe_unused]] const int registered = pthread_atfork(acquire, release, release);

}  // namespace

std::mutex& fork_lock() { return lock; }

}  // namespace hyperslab
