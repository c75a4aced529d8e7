#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <mutex>

#include "pipeline/graph.hpp"

namespace hyperslab::pipeline {

/// One thread's memory for the results that only their own stage needs.
struct Workspace {
    explicit Workspace(const Graph& graph)
        : samples(graph.values().size()), memory(graph.values().size()) {}

    std::vector<Sample> samples;
    std::vector<Buffer> memory;
    std::vector<const Sample*> inputs;
};

/// One batch on its way through a graph. Only `run` and `cancel` may be called concurrently.
class Job {
   public:
    /// Throws std::invalid_argument unless `feeds` has `size` samples for each feed of the graph.
    Job(std::shared_ptr<const Graph> graph, std::shared_ptr<MemoryPool> pool, Index iteration,
        std::size_t size, const std::vector<BatchPtr>& feeds);

    [[nodiscard]] std::size_t size() const { return size_; }
    /// Null once the job has succeeded or failed.
    [[nodiscard]] const Graph::Stage* stage() const;
    /// Into how many independent pieces the stage divides. A call has none.
    [[nodiscard]] std::size_t pieces() const;
    /// Whether this stage or a later one is a call.
    [[nodiscard]] bool has_calls_left() const;

    void run(std::size_t piece, Workspace& workspace, int threads) noexcept;
    /// Of all failures, that of the first piece is kept.
    void fail(std::size_t piece, std::exception_ptr error) noexcept;
    [[nodiscard]] std::vector<BatchPtr> call_inputs() const;
    void set_call_results(const std::vector<BatchPtr>& results) noexcept;
    /// Moves on, after all pieces have run or the call has its results.
    void end_stage() noexcept;
    /// Makes the remaining pieces do nothing, and the job fail.
    void cancel() noexcept;

    /// For a finished job. Throws what made it fail.
    [[nodiscard]] std::vector<BatchPtr> outputs() const;
    [[nodiscard]] Warnings warnings() const;

   private:
    void begin_stage();
    void run_operators(std::size_t place, Workspace& workspace, int threads);
    void run_summary();
    [[nodiscard]] const Sample* input(std::optional<Value> value, std::size_t place) const;
    [[nodiscard]] std::vector<const Sample*> inputs_of(const Graph::Node& node,
                                                       std::size_t place) const;
    void check_size(const BatchPtr& batch) const;

    std::shared_ptr<const Graph> graph_;
    std::shared_ptr<MemoryPool> pool_;
    Index iteration_;
    std::size_t size_;
    std::size_t stage_ = 0;
    /// By value; null for those that are not kept.
    std::vector<BatchPtr> batches_;

    std::mutex mutex_;
    std::atomic<std::size_t> failed_piece_{SIZE_MAX};
    std::exception_ptr error_;
    std::multimap<std::size_t, std::string> warnings_;
};

}  // namespace hyperslab::pipeline
