#include "pipeline/executor.hpp"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <thread>

namespace hyperslab::pipeline {

/// The threads share it, since a callback on one of them may destroy the executor.
struct Executor::State {
    struct Running {
        JobPtr job;
        std::size_t pieces;
        std::size_t started = 0;
        std::size_t ended = 0;
    };
    using Queue = std::list<Running>;

    std::shared_ptr<const Graph> graph;
    std::size_t thread_count = 0;
    std::shared_ptr<MemoryPool> pool;
    pid_t process = getpid();

    std::mutex mutex;
    std::condition_variable work_added;
    std::condition_variable stage_ended;
    Queue queue;
    std::vector<std::thread> threads;
    bool closed = false;

    Queue::iterator find(const JobPtr& job) { return std::ranges::find(queue, job, &Running::job); }

    /// Takes the lock held, and releases it: a woken thread would only block on it.
    void end_stage(Queue::iterator running, std::unique_lock<std::mutex>& lock) {
        running->job->end_stage();
        const std::size_t pieces = running->pieces = running->job->pieces();
        running->started = running->ended = 0;
        if (running->job->stage() == nullptr) queue.erase(running);
        lock.unlock();
        (pieces > 0 ? work_added : stage_ended).notify_all();
    }

    /// Waits for pieces and runs some. False once the executor is closed.
    bool work(Workspace& workspace) {
        JobPtr job;  // Outlives the lock, as its errors may take other locks when they go.
        std::unique_lock lock(mutex);
        Queue::iterator running;
        work_added.wait(lock, [&] {
            running = std::ranges::find_if(queue, [](auto& r) { return r.started < r.pieces; });
            return closed || running != queue.end();
        });
        if (closed) return false;

        // Long runs first and short ones last: few turns at the lock, and all threads end together.
        const std::size_t first = running->started;
        const std::size_t count =
            std::max<std::size_t>((running->pieces - first) / thread_count, 1);
        const auto share =
            static_cast<int>(std::max<std::size_t>(thread_count / running->pieces / 2, 1));
        running->started += count;
        job = running->job;
        lock.unlock();
        for (std::size_t piece = first; piece < first + count; ++piece) {
            job->run(piece, workspace, share);
        }
        lock.lock();
        running->ended += count;
        if (running->ended == running->pieces) end_stage(running, lock);
        return true;
    }
};

Executor::Executor(Graph graph, int threads, MemoryPool::Allocator allocator)
    : state_(std::make_shared<State>()) {
    if (threads < 1) throw std::invalid_argument("an executor needs at least one thread");
    state_->pool = std::make_shared<MemoryPool>(std::move(allocator));
    state_->graph = std::make_shared<const Graph>(std::move(graph));
    state_->thread_count = static_cast<std::size_t>(threads);
    try {
        for (int i = 0; i < threads; ++i) {
            state_->threads.emplace_back(
                [state = state_, workspace = Workspace(*state_->graph)]() mutable {
                    while (state->work(workspace)) {
                    }
                });
        }
    } catch (...) {
        close();
        throw;
    }
}

// In a forked child the references of the parent's threads keep the state from being destroyed.
Executor::~Executor() { close(); }

std::shared_ptr<MemoryPool> Executor::pool() const { return state_->pool; }

JobPtr Executor::submit(Index iteration, std::size_t size, const std::vector<BatchPtr>& feeds) {
    state_->pool->age();
    auto job = std::make_shared<Job>(state_->graph, state_->pool, iteration, size, feeds);
    const std::size_t pieces = job->pieces();
    {
        const std::lock_guard lock(state_->mutex);
        if (state_->closed) throw std::runtime_error("the pipeline is closed");
        if (job->stage() != nullptr) state_->queue.push_back({job, pieces});
    }
    (pieces > 0 ? state_->work_added : state_->stage_ended).notify_all();
    return job;
}

bool Executor::wait(const JobPtr& job, std::chrono::milliseconds timeout) {
    std::unique_lock lock(state_->mutex);
    const auto finished = [&] { return state_->find(job) == state_->queue.end(); };
    state_->stage_ended.wait_for(lock, timeout, [&] { return state_->closed || finished(); });
    if (state_->closed) throw std::runtime_error("the pipeline is closed");
    return finished();
}

std::optional<Executor::Call> Executor::next_call() {
    std::unique_lock lock(state_->mutex);
    State::Queue::iterator due;
    state_->stage_ended.wait(lock, [&] {
        due = std::ranges::find_if(state_->queue, [](auto& r) { return r.job->has_calls_left(); });
        return state_->closed || (due != state_->queue.end() && due->pieces == 0);
    });
    if (state_->closed) return std::nullopt;
    const auto stage = static_cast<std::size_t>(due->job->stage() - state_->graph->stages().data());
    return Call{due->job, stage, due->job->call_inputs()};
}

void Executor::answer(const Call& call, const std::vector<BatchPtr>& results,
                      const std::exception_ptr& error) {
    std::unique_lock lock(state_->mutex);
    const auto running = state_->find(call.job);
    if (running == state_->queue.end()) return;
    if (error) {
        call.job->fail(0, error);
    } else {
        call.job->set_call_results(results);
    }
    state_->end_stage(running, lock);
}

void Executor::close() {
    state_->pool->close();
    if (state_->process != getpid()) return;
    std::vector<std::thread> threads;
    {
        const std::lock_guard lock(state_->mutex);
        state_->closed = true;
        for (const State::Running& running : state_->queue) running.job->cancel();
        threads.swap(state_->threads);
    }
    state_->work_added.notify_all();
    state_->stage_ended.notify_all();
    // In a callback, one of them may hold a batch's lock that the others are waiting for.
    const bool is_own =
        std::ranges::count(threads, std::this_thread::get_id(), &std::thread::get_id) > 0;
    for (std::thread& thread : threads) {
        if (is_own) {
            thread.detach();
        } else {
            thread.join();
        }
    }
}

}  // namespace hyperslab::pipeline
