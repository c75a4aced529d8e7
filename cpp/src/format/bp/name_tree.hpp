// BP has two flat lists of names. This is the hierarchy that their slashes suggest.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>

namespace hyperslab::bp {

/// A place in the list of variables, or of attributes.
using Id = std::uint32_t;

/// Leading, trailing and doubled slashes, and parts that are a dot, do not count. A name that then
/// equals an earlier one gets the suffix "#2", "#3" and so on.
class NameTree {
   public:
    struct Node {
        explicit Node(std::pmr::memory_resource* memory) : children(memory), attributes(memory) {}

        std::pmr::map<std::pmr::string, Node*, std::less<>> children;
        /// The attributes whose names are this node's path and one more part.
        std::pmr::map<std::pmr::string, Id, std::less<>> attributes;
        std::optional<Id> variable;
        /// The child that last showed it to be in a step. That of the next step is likely near.
        mutable std::string_view last_found;
    };

    explicit NameTree(std::pmr::memory_resource* memory) : nodes_(memory) { add_node(); }
    NameTree(const NameTree&) = delete;
    NameTree& operator=(const NameTree&) = delete;

    /// Null if no name starts with this path. Nodes live as long as the tree.
    [[nodiscard]] const Node* find(std::string_view path) const;

    /// Both throw UnsupportedError for a name beyond the limits. Returns the absolute path.
    std::string add_variable(std::string_view name, Id variable);
    void add_attribute(std::string_view name, Id attribute);

   private:
    Node& add_node() { return nodes_.emplace_back(nodes_.get_allocator().resource()); }
    Node& child(Node& parent, std::string_view part);
    /// The node that holds the last part of the name, and that part.
    std::pair<Node*, std::string_view> parent_of(std::string_view name);
    std::string alias(const Node& parent, std::string_view part);

    std::pmr::deque<Node> nodes_;
    /// The last answer of `parent_of`, and all of that name before its last part. Writers list the
    /// names of one group together.
    Node* last_parent_ = nullptr;
    std::string last_prefix_;
    std::map<std::pair<const Node*, std::string>, std::size_t> aliases_;
};

}  // namespace hyperslab::bp
