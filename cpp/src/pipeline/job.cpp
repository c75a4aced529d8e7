#include "pipeline/job.hpp"

#include <algorithm>

#include "hyperslab/error.hpp"

namespace hyperslab::pipeline {
namespace {

using Kind = Graph::Stage::Kind;

/// Puts the operator and the sample before the message of a wrong argument.
template <class Work>
void naming(const Graph::Node& node, const std::string& source, const Work& work) {
    try {
        work();
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(
            concat(node.label, source.empty() ? "" : " on ", source, ": ", error.what()));
    }
}

void inherit_source(Inputs inputs, Sample& result) {
    const auto named = std::ranges::find_if(
        inputs, [](const Sample* input) { return input != nullptr && !input->source.empty(); });
    if (named != inputs.end()) {
        result.source = (*named)->source;
    } else {
        result.source.clear();
    }
}

}  // namespace

Job::Job(std::shared_ptr<const Graph> graph, std::shared_ptr<MemoryPool> pool, Index iteration,
         std::size_t size, const std::vector<BatchPtr>& feeds)
    : graph_(std::move(graph)), pool_(std::move(pool)), iteration_(iteration), size_(size) {
    if (size == 0 || feeds.size() != graph_->feeds().size()) {
        throw std::invalid_argument("a job needs at least one sample, and a batch for each feed");
    }
    for (const Graph::ValueInfo& value : graph_->values()) batches_.push_back(value.constant);
    for (std::size_t i = 0; i < feeds.size(); ++i) {
        check_size(feeds[i]);
        batches_[graph_->feeds()[i]] = feeds[i];
    }
    begin_stage();
}

void Job::check_size(const BatchPtr& batch) const {
    if (!batch || batch->size() != size_) {
        throw std::invalid_argument(
            concat("expected a batch of ", size_, " samples, not ", batch ? batch->size() : 0));
    }
}

const Graph::Stage* Job::stage() const {
    return stage_ < graph_->stages().size() ? &graph_->stages()[stage_] : nullptr;
}

std::size_t Job::pieces() const {
    if (stage() == nullptr || stage()->kind == Kind::call) return 0;
    return stage()->kind == Kind::summary ? 1 : size_;
}

bool Job::has_calls_left() const {
    return std::ranges::any_of(std::span(graph_->stages()).subspan(stage_),
                               [](const Graph::Stage& stage) { return stage.kind == Kind::call; });
}

void Job::begin_stage() {
    if (pieces() == 0) return;
    for (const Graph::Node& node : stage()->nodes) {
        const Value value = node.results.front();
        if (graph_->values()[value].kept)
            batches_[value] = std::make_shared<Batch>(pieces(), pool_);
    }
}

const Sample* Job::input(std::optional<Value> value, std::size_t place) const {
    if (!value) return nullptr;
    return &(*batches_[*value])[graph_->values()[*value].shared ? 0 : place];
}

std::vector<const Sample*> Job::inputs_of(const Graph::Node& node, std::size_t place) const {
    std::vector<const Sample*> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::optional<Value>& value : node.inputs) inputs.push_back(input(value, place));
    return inputs;
}

void Job::run(std::size_t piece, Workspace& workspace, int threads) noexcept {
    if (piece >= failed_piece_.load(std::memory_order_relaxed)) return;
    try {
        if (stage()->kind == Kind::summary) {
            run_summary();
        } else {
            run_operators(piece, workspace, threads);
        }
    } catch (...) {
        fail(piece, std::current_exception());
    }
}

void Job::run_operators(std::size_t place, Workspace& workspace, int threads) {
    for (const Graph::Node& node : stage()->nodes) {
        workspace.inputs.clear();
        for (const std::optional<Value>& value : node.inputs) {
            const bool passing = value && !batches_[*value];
            workspace.inputs.push_back(passing ? &workspace.samples[*value] : input(value, place));
        }
        const Value value = node.results.front();
        Task task = batches_[value] ? Task(*batches_[value], place)
                                    : Task(workspace.samples[value], workspace.memory[value]);
        task.iteration = iteration_;
        task.place = static_cast<Index>(place);
        task.threads = threads;
        task.on_device = node.on_device;
        task.result.layout.clear();
        task.result.unpadded.clear();
        inherit_source(workspace.inputs, task.result);
        naming(node, task.result.source, [&] { node.each.run(workspace.inputs, task); });
        for (std::string& warning : task.warnings) {
            const std::lock_guard lock(mutex_);
            warnings_.emplace(place, std::move(warning));
        }
    }
}

void Job::run_summary() {
    const Graph::Node& node = stage()->nodes.front();
    std::vector<std::vector<const Sample*>> table(size_);
    for (std::size_t place = 0; place < size_; ++place) table[place] = inputs_of(node, place);
    const std::vector<Inputs> samples(table.begin(), table.end());
    Task task(*batches_[node.results.front()], 0);
    task.on_device = node.on_device;
    naming(node, "", [&] { node.summary.run(samples, task); });
}

std::vector<BatchPtr> Job::call_inputs() const {
    std::vector<BatchPtr> inputs;
    for (const std::optional<Value>& value : stage()->nodes.front().inputs) {
        inputs.push_back(batches_[*value]);
    }
    return inputs;
}

void Job::set_call_results(const std::vector<BatchPtr>& results) noexcept {
    const Graph::Node& node = stage()->nodes.front();
    try {
        for (std::size_t i = 0; i < node.results.size(); ++i) {
            naming(node, "", [&] { check_size(results.at(i)); });
            batches_[node.results[i]] = results[i];
            for (std::size_t place = 0; place < size_; ++place) {
                inherit_source(inputs_of(node, place), (*results[i])[place]);
            }
        }
    } catch (...) {
        fail(0, std::current_exception());
    }
}

void Job::end_stage() noexcept {
    try {
        if (failed_piece_ == SIZE_MAX) {
            for (const Graph::Node& node : stage()->nodes) {
                for (const Value value : node.results) {
                    if (batches_[value]) naming(node, "", [&] { batches_[value]->check_alike(); });
                }
            }
            ++stage_;
            begin_stage();
        }
    } catch (...) {
        fail(0, std::current_exception());
    }
    if (failed_piece_ != SIZE_MAX) stage_ = graph_->stages().size();
}

void Job::fail(std::size_t piece, std::exception_ptr error) noexcept {
    const std::lock_guard lock(mutex_);
    if (piece >= failed_piece_) return;
    failed_piece_ = piece;
    error_.swap(error);  // The loser is destroyed outside the lock.
}

void Job::cancel() noexcept {
    const std::lock_guard lock(mutex_);
    failed_piece_ = 0;
}

std::vector<BatchPtr> Job::outputs() const {
    if (error_) std::rethrow_exception(error_);
    if (failed_piece_ != SIZE_MAX) throw std::runtime_error("the pipeline is closed");
    std::vector<BatchPtr> outputs;
    outputs.reserve(graph_->outputs().size());
    for (const Value value : graph_->outputs()) outputs.push_back(batches_[value]);
    return outputs;
}

Warnings Job::warnings() const {
    Warnings messages;
    for (const auto& entry : warnings_) messages.push_back(entry.second);
    return messages;
}

}  // namespace hyperslab::pipeline
