#include "format/bp/name_tree.hpp"

#include <algorithm>

#include "format/bp/limits.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab::bp {
namespace {

/// Takes the first part off the path; empty if there is none.
std::string_view next_part(std::string_view& path) {
    while (!path.empty()) {
        const std::string_view part = path.substr(0, path.find('/'));
        path.remove_prefix(std::min(part.size() + 1, path.size()));
        if (!part.empty() && part != ".") return part;
    }
    return {};
}

}  // namespace

const NameTree::Node* NameTree::find(std::string_view path) const {
    const Node* node = &nodes_.front();
    for (auto part = next_part(path); !part.empty(); part = next_part(path)) {
        const auto found = node->children.find(part);
        if (found == node->children.end()) return nullptr;
        node = found->second;
    }
    return node;
}

std::string NameTree::add_variable(std::string_view name, Id variable) {
    const auto [parent, part] = parent_of(name);
    Node* node = part.empty() ? nullptr : &child(*parent, part);
    std::string last(part);
    while (node == nullptr || node->variable) {
        last = alias(*parent, part);
        node = &child(*parent, last);
    }
    node->variable = variable;

    std::string path = "/";
    for (auto above = next_part(name); above.data() != part.data(); above = next_part(name)) {
        path.append(above).push_back('/');
    }
    return path + last;
}

void NameTree::add_attribute(std::string_view name, Id attribute) {
    const auto [parent, part] = parent_of(name);
    std::string key(part);
    while (key.empty() || !parent->attributes.emplace(key, attribute).second) {
        key = alias(*parent, part);
    }
}

NameTree::Node& NameTree::child(Node& parent, std::string_view part) {
    auto place = parent.children.lower_bound(part);
    if (place == parent.children.end() || place->first != part) {
        place = parent.children.emplace_hint(place, part, &nodes_.emplace_back());
    }
    return *place->second;
}

std::pair<NameTree::Node*, std::string_view> NameTree::parent_of(std::string_view name) {
    if (name.size() > max_name_bytes) {
        throw UnsupportedError(
            concat("a name has ", name.size(), " bytes; the limit is ", max_name_bytes));
    }
    Node* parent = &nodes_.front();
    std::string_view last = next_part(name);
    std::size_t depth = 1;
    for (auto part = next_part(name); !part.empty(); part = next_part(name)) {
        if (++depth > max_name_depth) {
            throw UnsupportedError(concat("a name is nested more than ", max_name_depth, " deep"));
        }
        parent = &child(*parent, last);
        last = part;
    }
    return {parent, last};
}

std::string NameTree::alias(const Node& parent, std::string_view part) {
    return concat(part, "#", ++aliases_[{&parent, std::string(part)}] + 1);
}

}  // namespace hyperslab::bp
