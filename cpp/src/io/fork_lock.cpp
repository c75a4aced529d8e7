#include "io/fork_lock.hpp"

#include <pthread.h>

namespace hyperslab {
namespace {

constinit std::mutex lock;

// Registered at load time, so that no thread can be halfway through it when another forks.
[[maybe_unused]] const int registered =
    pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, [] { lock.unlock(); });

}  // namespace

std::mutex& fork_lock() { return lock; }

}  // namespace hyperslab
