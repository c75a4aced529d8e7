#include "system/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "system/buffer.hpp"

namespace hyperslab {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<void (*)()> interrupt_check{nullptr};
thread_local bool on_worker = false;

/// Waking a sleeping thread takes longer than many a small read, so threads look out briefly first.
template <class Condition>
bool happens_soon(const Condition& condition) {
    const auto deadline = Clock::now() + std::chrono::microseconds(100);
    while (!condition()) {
        if (Clock::now() >= deadline) return false;
        std::this_thread::yield();
    }
    return true;
}

/// One call of `parallel_for`. It lives on the caller's stack.
class Job {
   public:
    Job(std::size_t count, const std::function<void(std::size_t)>& task)
        : count_(count), task_(task) {}

    void work() {
        while (!failed_) {
            std::size_t index = 0;  // an interrupt goes before any task's error
            try {
                poll_interrupt();
                index = next_++;
                if (index >= count_) return;
                task_(index);
            } catch (...) {
                const std::scoped_lock lock(failure_mutex_);
                if (!failed_.exchange(true) || index < failed_task_) {
                    failed_task_ = index;
                    failure_ = std::current_exception();
                }
            }
        }
    }

    void rethrow_failure() const {
        if (failure_) std::rethrow_exception(failure_);
    }

    // Changed under the pool's mutex.
    std::size_t vacancies = 0;
    std::atomic<std::size_t> helpers{0};

   private:
    std::size_t count_;
    const std::function<void(std::size_t)>& task_;
    std::atomic<std::size_t> next_{0};
    std::atomic<bool> failed_{false};
    std::mutex failure_mutex_;
    std::size_t failed_task_ = 0;
    std::exception_ptr failure_;
};

class Pool {
   public:
    void run(Job& job, std::size_t helpers) {
        {
            const std::scoped_lock lock(mutex_);
            grow(helpers);
            job.vacancies = helpers;
            open_jobs_.push_back(&job);
        }
        ++offers_;
        for (std::size_t i = 0; i < helpers; ++i) work_offered_.notify_one();
        job.work();
        {
            const std::scoped_lock lock(mutex_);
            std::erase(open_jobs_, &job);
        }
        const auto finished = [&] { return job.helpers == 0; };
        if (happens_soon(finished)) return;
        std::unique_lock lock(mutex_);
        helper_left_.wait(lock, finished);
    }

    void stop() {
        std::vector<std::thread> workers;
        {
            const std::scoped_lock lock(mutex_);
            stopped_ = true;
            workers.swap(workers_);
        }
        work_offered_.notify_all();
        for (std::thread& worker : workers) worker.join();
    }

   private:
    void grow(std::size_t wanted) {
        try {
            while (!stopped_ && workers_.size() < wanted)
                workers_.emplace_back([this, number = workers_.size()] { serve(number); });
        } catch (const std::system_error&) {
            return;  // At the limit of threads: those that exist do the work.
        }
    }

    void serve(std::size_t number) {
        // More workers than CPUs are there to wait for requests, and would hoard memory.
        const bool keeps_memory = number < std::thread::hardware_concurrency();
        on_worker = true;
        sigset_t interrupts;
        sigemptyset(&interrupts);
        sigaddset(&interrupts, SIGINT);
        pthread_sigmask(SIG_BLOCK, &interrupts, nullptr);

        std::unique_lock lock(mutex_);
        while (true) {
            work_offered_.wait(lock, [&] { return stopped_ || !open_jobs_.empty(); });
            if (stopped_) return;
            Job& job = *open_jobs_.front();
            if (--job.vacancies == 0) open_jobs_.erase(open_jobs_.begin());
            ++job.helpers;
            lock.unlock();
            job.work();
            if (!keeps_memory) Scratch::drop_spares();
            lock.lock();
            if (--job.helpers == 0) helper_left_.notify_all();  // the job may be gone from here on
            if (!open_jobs_.empty()) continue;
            const std::size_t seen = offers_;
            lock.unlock();
            happens_soon([&] { return offers_ != seen; });
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable work_offered_;
    std::condition_variable helper_left_;
    std::vector<Job*> open_jobs_;
    std::vector<std::thread> workers_;
    std::atomic<std::size_t> offers_{0};
    bool stopped_ = false;
};

/// Never destroyed. A forked child has none of its threads, so it abandons it for a new one.
std::atomic<Pool*> current_pool{nullptr};
[[maybe_unused]] const int pool_registered =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& pool() {
    Pool* existing = current_pool;
    if (existing != nullptr) return *existing;
    auto fresh = std::make_unique<Pool>();
    return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release()
                                                                       : *existing;
}

}  // namespace

void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& task) {
    constexpr int max_threads = 1024;
    if (count > 1 && threads <= 0) threads = default_threads();
    if (count <= 1 || threads == 1) {
        for (std::size_t index = 0; index < count; ++index) {
            if (index > 0) poll_interrupt();
            task(index);
        }
        return;
    }
    Job job(count, task);
    pool().run(job, std::min<std::size_t>(count, std::min(threads, max_threads)) - 1);
    job.rethrow_failure();
}

void parallel_in_order(std::size_t count, int threads, std::size_t slots,
                       const std::function<void(std::size_t, std::size_t)>& work,
                       const std::function<void(std::size_t)>& settle) {
    std::mutex mutex;
    std::condition_variable progressed;
    std::vector<bool> worked(slots);
    std::size_t settled = 0;
    bool settling = false;
    bool failed = false;
    const auto run = [&](std::size_t task) {
        std::unique_lock lock(mutex);
        progressed.wait(lock, [&] { return failed || task < settled + slots; });
        if (failed) return;
        lock.unlock();
        work(task, task % slots);
        lock.lock();
        worked[task % slots] = true;
        // No thread waits for its turn: whoever is settling takes this task too.
        if (std::exchange(settling, true)) return;
        for (std::size_t slot = settled % slots; worked[slot]; slot = ++settled % slots) {
            lock.unlock();
            settle(slot);
            lock.lock();
            worked[slot] = false;
            progressed.notify_all();
        }
        settling = false;
    };
    parallel_for(count, threads, [&](std::size_t task) {
        try {
            run(task);
        } catch (...) {
            const std::scoped_lock lock(mutex);
            failed = true;
            progressed.notify_all();
            throw;
        }
    });
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void poll_interrupt() {
    thread_local Clock::time_point next_poll;
    const auto check = interrupt_check.load(std::memory_order_relaxed);
    if (check == nullptr || on_worker) return;
    const auto now = Clock::now();
    if (now < next_poll) return;
    next_poll = now + std::chrono::milliseconds(50);
    check();
}

void stop_workers() { pool().stop(); }

}  // namespace hyperslab
