#include "format/bp/name_tree.hpp"

#include <algorithm>

#include "format/bp/limits.hpp"
#include "format/catalog.hpp"

namespace hyperslab::bp {

const NameTree::Node* NameTree::find(std::string_view path) const {
    const Node* node = &nodes_.front();
    for (auto part = take_part(path); !part.empty(); part = take_part(path)) {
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
    for (auto above = take_part(name); above.data() != part.data(); above = take_part(name)) {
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
        place = parent.children.emplace_hint(place, part, &add_node());
    }
    return *place->second;
}

std::pair<NameTree::Node*, std::string_view> NameTree::parent_of(std::string_view name) {
    if (name.size() > max_name_bytes) {
        throw UnsupportedError(
            concat("a name has ", name.size(), " bytes; the limit is ", max_name_bytes));
    }
    if (last_parent_ != nullptr && name.starts_with(last_prefix_)) {
        std::string_view rest = name.substr(last_prefix_.size());
        const std::string_view last = take_part(rest);
        if (!last.empty() && rest.empty()) return {last_parent_, last};
    }
    const std::string_view whole = name;
    Node* parent = &nodes_.front();
    std::string_view last = take_part(name);
    std::size_t depth = 1;
    for (auto part = take_part(name); !part.empty(); part = take_part(name)) {
        if (++depth > max_name_depth) {
            throw UnsupportedError(concat("a name is nested more than ", max_name_depth, " deep"));
        }
        parent = &child(*parent, last);
        last = part;
    }
    if (!last.empty()) {
        last_prefix_ = whole.substr(0, static_cast<std::size_t>(last.data() - whole.data()));
        last_parent_ = parent;
    }
    return {parent, last};
}

std::string NameTree::alias(const Node& parent, std::string_view part) {
    return concat(part, "#", ++aliases_[{&parent, std::string(part)}] + 1);
}

}  // namespace hyperslab::bp
