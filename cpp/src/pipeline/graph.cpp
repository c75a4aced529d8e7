#include "pipeline/graph.hpp"

namespace hyperslab::pipeline {

Value Graph::add_value(ValueInfo info) {
    values_.push_back(std::move(info));
    return values_.size() - 1;
}

Graph::Node& Graph::add_node(Stage::Kind kind, std::string label, Arguments inputs,
                             std::size_t result_count) {
    const bool per_sample = kind == Stage::Kind::operators;
    if (!per_sample || stages_.empty() || stages_.back().kind != kind) {
        stages_.push_back({kind, {}});
    }
    const std::size_t stage = stages_.size() - 1;
    for (const std::optional<Value>& input : inputs) {
        if (input && values_.at(*input).stage != stage) values_[*input].kept = true;
    }
    Node& node = stages_.back().nodes.emplace_back();
    node.label = std::move(label);
    node.inputs = std::move(inputs);
    for (std::size_t i = 0; i < result_count; ++i) {
        node.results.push_back(add_value({stage, !per_sample, kind == Stage::Kind::summary, {}}));
    }
    return node;
}

Value Graph::add_feed() { return feeds_.emplace_back(add_value({{}, true, false, {}})); }

Value Graph::add_constant(BatchPtr sample) {
    return add_value({{}, true, true, std::move(sample)});
}

Value Graph::add(std::string label, Operator op, Arguments inputs, bool on_device) {
    Node& node = add_node(Stage::Kind::operators, std::move(label), std::move(inputs), 1);
    node.each = std::move(op);
    node.on_device = on_device;
    return node.results.front();
}

Value Graph::add(std::string label, BatchSummary summary, Arguments inputs, bool on_device) {
    Node& node = add_node(Stage::Kind::summary, std::move(label), std::move(inputs), 1);
    node.summary = std::move(summary);
    node.on_device = on_device;
    return node.results.front();
}

std::vector<Value> Graph::add_call(std::string label, const std::vector<Value>& inputs,
                                   std::size_t result_count) {
    const Arguments arguments(inputs.begin(), inputs.end());
    return add_node(Stage::Kind::call, std::move(label), arguments, result_count).results;
}

void Graph::add_output(Value value) {
    values_.at(value).kept = true;
    outputs_.push_back(value);
}

}  // namespace hyperslab::pipeline
