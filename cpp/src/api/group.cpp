#include "hyperslab/group.hpp"

#include <set>

#include "api/node.hpp"

namespace hyperslab {
namespace {

std::optional<Node> follow_link(const Node& from, const Link& link, int links_left) {
    std::optional<Node> found;
    if (link.found && links_left > 0) {
        const auto store =
            std::make_shared<Store>(Storage::beside(from.store->storage(), *link.found),
                                    *link.found, *serial_communicator());
        found = Node{from.session, store, {from.place.number}, from.step}.find(link.path,
                                                                               links_left - 1);
    }
    if (!found) {
        throw CorruptFileError(concat(from.label(), " links to ", link.path, " in the file ",
                                      link.file, ", which is missing or has no such object"));
    }
    if (!link.rest.empty()) found = found->find(link.rest, links_left - 1);
    if (found) found->name = from.name;
    return found;
}

std::shared_ptr<const Node> require(const Node& from, const std::string& path, Entry::Kind kind) {
    std::optional<Node> found = from.find(path);
    if (found && found->entry.kind == Entry::Kind::declined) {
        throw UnsupportedError(
            concat(found->label(), " is stored in a way that is read only from Python"));
    }
    if (!found || found->entry.kind != kind) {
        throw std::out_of_range(
            concat(from.store->name(), from.name == "/" ? "" : ": " + from.name,
                   kind == Entry::Kind::group ? " has no group " : " has no dataset ", path,
                   from.step ? concat(" in step ", *from.step) : ""));
    }
    if (!found->step && kind == Entry::Kind::dataset) {
        found->place.number = found->step.emplace(found->entry.step.value_or(0));
    }
    return std::make_shared<const Node>(std::move(*found));
}

}  // namespace

std::optional<Node> Node::find(const std::string& given, int links_left) const {
    const bool is_absolute = given.starts_with('/');
    Node node = *this;
    node.name = "/" + join_path(is_absolute ? "" : name, given);
    node.shown_path = join_path(is_absolute ? "" : shown_path, given);
    for (const StepView own : place.views) {
        std::optional<Entry> found = store->find(node.path(), own);
        if (!found) continue;
        if (found->link) return follow_link(node, *found->link, links_left);
        node.view = own;
        node.entry = std::move(*found);
        return node;
    }
    return std::nullopt;
}

std::vector<std::string> Node::members() const {
    if (place.views.size() == 1) return store->members(path(), view);
    std::set<std::string> names;
    for (const StepView own : place.views) {
        for (std::string& member : store->members(path(), own)) names.insert(std::move(member));
    }
    return {names.begin(), names.end()};
}

std::vector<std::string> Group::members() const { return node().members(); }

bool Group::has_group(const std::string& path) const {
    const std::optional<Node> found = node().find(path);
    return found && found->entry.kind == Entry::Kind::group;
}

bool Group::has_dataset(const std::string& path) const {
    const std::optional<Node> found = node().find(path);
    return found && found->entry.kind == Entry::Kind::dataset;
}

Group Group::group(const std::string& path) const {
    return Group(require(node(), path, Entry::Kind::group));
}

Dataset Group::dataset(const std::string& path) const {
    return Dataset(require(node(), path, Entry::Kind::dataset));
}

}  // namespace hyperslab
