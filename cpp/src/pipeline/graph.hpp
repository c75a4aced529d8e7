#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/operator.hpp"

namespace hyperslab::pipeline {

/// The number of a node's result.
using Value = std::size_t;
using Arguments = std::vector<std::optional<Value>>;

/// Nodes in the order in which they run, grouped into stages. Within a stage of operators, a sample
/// goes through all of them before the next sample starts, and so stays in the CPU's cache.
class Graph {
   public:
    struct Node {
        std::string label;  ///< for messages
        Arguments inputs;
        std::vector<Value> results;
        Operator each;
        BatchSummary summary;
        bool on_device = false;
    };
    struct Stage {
        enum class Kind : std::uint8_t { operators, summary, call };
        Kind kind;
        /// Exactly one, unless they are operators.
        std::vector<Node> nodes;
    };
    struct ValueInfo {
        std::optional<std::size_t> stage;  ///< the one that makes it
        /// It is needed after that stage, and so is held in a batch.
        bool kept = false;
        /// Its batch has one sample, which stands for all.
        bool shared = false;
        BatchPtr constant;
    };

    /// A batch that comes with each job, in the order of these calls.
    Value add_feed();
    /// `sample` is a batch of one.
    Value add_constant(BatchPtr sample);
    /// With `on_device`, a later call has to follow the result's recipes: see `Task::on_device`.
    Value add(std::string label, Operator op, Arguments inputs, bool on_device = false);
    Value add(std::string label, BatchSummary summary, Arguments inputs, bool on_device = false);
    /// A function that the executor's owner runs on whole batches: see `Executor::next_call`.
    std::vector<Value> add_call(std::string label, const std::vector<Value>& inputs,
                                std::size_t result_count);
    void add_output(Value value);

    [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
    [[nodiscard]] const std::vector<ValueInfo>& values() const { return values_; }
    [[nodiscard]] const std::vector<Value>& feeds() const { return feeds_; }
    [[nodiscard]] const std::vector<Value>& outputs() const { return outputs_; }

   private:
    Node& add_node(Stage::Kind kind, std::string label, Arguments inputs, std::size_t result_count);
    Value add_value(ValueInfo info);

    std::vector<Stage> stages_;
    std::vector<ValueInfo> values_;
    std::vector<Value> feeds_;
    std::vector<Value> outputs_;
};

}  // namespace hyperslab::pipeline
