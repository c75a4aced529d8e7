// What a dataset holds: its names, the steps of each variable and the values of each attribute.
#pragma once

#include <deque>
#include <memory_resource>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/bp/name_tree.hpp"
#include "format/catalog.hpp"

namespace hyperslab::bp {

struct Variable {
    /// As the writer spelled it.
    std::string name;
    /// Its absolute path in the tree of names.
    std::string path;
    /// Rising. Empty if only an unreadable step mentions the variable.
    std::vector<Step> steps;

    /// The step that this view shows, if it holds the variable.
    [[nodiscard]] std::optional<Step> step_in(StepView view) const;
};

struct Attribute {
    std::pmr::string name;
    /// Each value holds from its step until the next.
    std::pmr::vector<std::pair<Step, AttributeValue>> values;

    /// Null if the attribute is not there yet.
    [[nodiscard]] const AttributeValue* value_in(StepView view) const;
};

/// Ids, and references to variables, attributes and nodes, stay valid as the contents grow.
class Contents {
   public:
    /// Finished steps, empty ones included.
    [[nodiscard]] Step step_count() const { return step_count_; }
    [[nodiscard]] const NameTree& names() const { return names_; }
    [[nodiscard]] const std::deque<Variable>& variables() const { return variables_; }
    [[nodiscard]] const std::deque<Attribute>& attributes() const { return attributes_; }

    /// By its name as stored. Null if there is none.
    [[nodiscard]] const Attribute* attribute_named(std::string_view name) const;

    /// Whether the node is a variable of this view.
    [[nodiscard]] bool is_variable(const NameTree::Node& node, StepView view) const;
    /// Whether the node is a prefix of a name in this view. The attributes that a variable leaves
    /// behind in the steps without it do not make it a group.
    [[nodiscard]] bool is_group(const NameTree::Node& node, StepView view) const;
    /// The names of the variables and groups in a group. What lies below a variable, which cannot
    /// be a group too, is listed beside it, as "variable/name".
    [[nodiscard]] std::vector<std::string> members(const NameTree::Node& node, StepView view) const;

    [[nodiscard]] std::vector<Catalog::Span> spans() const;

    /// The variable of this name, which is added if it is new.
    Id variable_id(std::string_view name);
    void add_step(Id variable, Step step);
    void set_attribute(std::string_view name, Step step, AttributeValue value);
    /// Also forgets all that was added for later steps.
    void cut_to(Step step_count);
    void extend_to(Step step_count);

   private:
    Step step_count_ = 0;
    /// Nothing is freed before the end, and a series opens thousands of files with many names.
    std::pmr::monotonic_buffer_resource memory_;
    NameTree names_{&memory_};
    std::deque<Variable> variables_;
    std::deque<Attribute> attributes_;
    std::pmr::unordered_map<std::string_view, Id> variable_ids_{&memory_};
    std::pmr::unordered_map<std::string_view, Id> attribute_ids_{&memory_};
};

}  // namespace hyperslab::bp
