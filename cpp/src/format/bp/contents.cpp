#include "format/bp/contents.hpp"

#include <algorithm>

#include "hyperslab/error.hpp"

namespace hyperslab::bp {
namespace {

constexpr auto step_of = &std::pair<Step, AttributeValue>::first;

}  // namespace

std::optional<Step> Variable::step_in(StepView view) const {
    if (steps.empty()) return std::nullopt;
    if (!view) return steps.front();
    return std::ranges::binary_search(steps, *view) ? view : std::nullopt;
}

const AttributeValue* Attribute::value_in(StepView view) const {
    if (values.empty()) return nullptr;
    if (!view) return &values.front().second;
    const auto later = std::ranges::upper_bound(values, *view, {}, step_of);
    return later == values.begin() ? nullptr : &std::prev(later)->second;
}

const Attribute* Contents::attribute_named(std::string_view name) const {
    const auto known = attribute_ids_.find(name);
    return known == attribute_ids_.end() ? nullptr : &attributes_[known->second];
}

bool Contents::is_variable(const NameTree::Node& node, StepView view) const {
    return node.variable && variables_[*node.variable].step_in(view);
}

bool Contents::is_group(const NameTree::Node& node, StepView view) const {
    if (!is_variable(node, std::nullopt)) {
        for (const auto& [name, attribute] : node.attributes) {
            if (attributes_[attribute].value_in(view) != nullptr) return true;
        }
    }
    const auto is_there = [&](const auto& child) {
        if (!is_variable(*child.second, view) && !is_group(*child.second, view)) return false;
        node.last_found = child.first;
        return true;
    };
    const auto likely = node.children.lower_bound(node.last_found);
    return std::any_of(likely, node.children.end(), is_there) ||
           std::any_of(node.children.begin(), likely, is_there);
}

std::vector<std::string> Contents::members(const NameTree::Node& node, StepView view) const {
    std::vector<std::string> names;
    for (const auto& [name, child] : node.children) {
        if (is_variable(*child, view)) {
            names.emplace_back(name);
            for (const std::string& below : members(*child, view)) {
                names.push_back(concat(name, "/", below));
            }
        } else if (is_group(*child, view)) {
            names.emplace_back(name);
        }
    }
    return names;
}

std::vector<Catalog::Span> Contents::spans() const {
    std::vector<Catalog::Span> spans;
    using Place = std::pair<const NameTree::Node*, std::string>;
    for (std::vector<Place> waiting{{names_.find(""), ""}}; !waiting.empty();) {
        const auto [node, path] = std::move(waiting.back());
        waiting.pop_back();
        if (is_variable(*node, std::nullopt)) {
            if (!node->children.empty()) return {};
            const std::vector<Step>& steps = variables_[node->variable.value_or(0)].steps;
            spans.push_back({path, steps.front(), steps.back()});
            continue;
        }
        for (const auto& [name, id] : node->attributes) {
            const auto& values = attributes_[id].values;
            if (!values.empty()) spans.push_back({path, values.front().first, values.back().first});
        }
        for (const auto& [name, child] : node->children) {
            waiting.emplace_back(child, concat(path, path.empty() ? "" : "/", name));
        }
    }
    return spans;
}

Id Contents::variable_id(std::string_view name) {
    if (const auto known = variable_ids_.find(name); known != variable_ids_.end()) {
        return known->second;
    }
    const auto id = static_cast<Id>(variables_.size());
    variables_.push_back({std::string(name), names_.add_variable(name, id), {}});
    variable_ids_.emplace(variables_.back().name, id);
    return id;
}

void Contents::add_step(Id variable, Step step) {
    std::vector<Step>& steps = variables_[variable].steps;
    if (steps.empty() || steps.back() < step) {
        steps.push_back(step);
    } else if (steps.back() != step) {
        const auto place = std::ranges::lower_bound(steps, step);
        if (*place != step) steps.insert(place, step);
    }
}

void Contents::set_attribute(std::string_view name, Step step, AttributeValue value) {
    auto known = attribute_ids_.find(name);
    if (known == attribute_ids_.end()) {
        const auto id = static_cast<Id>(attributes_.size());
        names_.add_attribute(name, id);
        attributes_.push_back(
            {std::pmr::string(name, &memory_), decltype(Attribute::values)(&memory_)});
        known = attribute_ids_.emplace(attributes_.back().name, id).first;
    }
    auto& values = attributes_[known->second].values;
    const auto later = std::ranges::upper_bound(values, step, {}, step_of);
    if (later != values.begin()) {
        auto& [since, current] = *std::prev(later);
        if (since == step) {
            current = std::move(value);
            return;
        }
        if (current == value) return;
    }
    values.emplace(later, step, std::move(value));
}

void Contents::cut_to(Step step_count) {
    step_count_ = step_count;
    for (Variable& variable : variables_) {
        auto& steps = variable.steps;
        steps.erase(std::ranges::lower_bound(steps, step_count), steps.end());
    }
    for (Attribute& attribute : attributes_) {
        auto& values = attribute.values;
        values.erase(std::ranges::lower_bound(values, step_count, {}, step_of), values.end());
    }
}

void Contents::extend_to(Step step_count) { step_count_ = std::max(step_count_, step_count); }

}  // namespace hyperslab::bp
