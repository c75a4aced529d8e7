#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "pipeline/job.hpp"

namespace hyperslab::pipeline {

using JobPtr = std::shared_ptr<Job>;

/// Runs jobs on threads of its own, the oldest first. A thread that finds no work left in one job
/// starts on the next. How many jobs are under way is the caller's choice. Thread-safe.
///
/// A forked child has none of the threads: it may only destroy an executor, and make another.
class Executor {
   public:
    /// All batches get their memory from `allocator`, if there is one.
    Executor(Graph graph, int threads, MemoryPool::Allocator allocator = {});
    Executor(const Executor&) = delete;
    Executor& operator=(const Executor&) = delete;
    ~Executor();

    /// For batches that are fed in, so that their memory is recycled too.
    [[nodiscard]] std::shared_ptr<MemoryPool> pool() const;

    /// The arguments are those of `Job`. Throws std::runtime_error after `close`.
    JobPtr submit(Index iteration, std::size_t size, const std::vector<BatchPtr>& feeds);
    /// Whether the job has finished, so that its outputs may be taken.
    bool wait(const JobPtr& job, std::chrono::milliseconds timeout);

    /// A job that has stopped at a stage made by `Graph::add_call`. No thread waits for it.
    struct Call {
        JobPtr job;
        /// Its place in `Graph::stages`.
        std::size_t stage;
        std::vector<BatchPtr> inputs;
    };
    /// Blocks until a call is due, and is empty after `close`. All calls of one job come before
    /// those of the next, so that functions with state see the same order in every run.
    std::optional<Call> next_call();
    /// Lets the job go on with `results`, or fail with `error`. Answer each call before the next.
    void answer(const Call& call, const std::vector<BatchPtr>& results,
                const std::exception_ptr& error = nullptr);

    /// Cancels all jobs and joins the threads, each of which first ends the sample that it is on.
    /// One of those threads waits for none.
    void close();

   private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace hyperslab::pipeline
