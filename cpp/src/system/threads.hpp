// The process's worker threads. They start on demand, and anew in a forked child.
#pragma once

#include <cstddef>
#include <functional>

namespace hyperslab {

/// `HYPERSLAB_NUM_THREADS`, else the CPUs that this process may use (affinity and cgroup quota),
/// shared among the ranks that a launcher put on this node.
int default_threads();
/// The same for a known number of ranks on this node.
int default_threads(int ranks_on_node);

/// Runs `task(0)` to `task(count - 1)`, started in that order, on the caller and at most
/// `threads - 1` workers; 0 means `default_threads()`. After a failure no further task starts, and
/// the exception of the lowest failed task is rethrown. Calls may nest and run concurrently.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task);

/// `parallel_for` of `work(task, slot)`, and for each task in rising order, one at a time,
/// `settle(slot)` once its work is done. A slot is below `slots`, and belongs to the task from the
/// start of its work to the end of its settling.
void parallel_in_order(std::size_t count, int threads, std::size_t slots,
                       const std::function<void(std::size_t task, std::size_t slot)>& work,
                       const std::function<void(std::size_t slot)>& settle);

/// Installs a function that throws to stop long work, such as Python's check for Ctrl-C.
void set_interrupt_check(void (*check)());
/// Runs that function, at most every 50 ms per thread, and never on a worker.
void poll_interrupt();

/// Joins the workers. Later work runs on its caller alone.
void stop_workers();

}  // namespace hyperslab
