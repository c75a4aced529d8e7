#include "hyperslab/file.hpp"

#include <set>
#include <stdexcept>

#include "api/run.hpp"
#include "api/together.hpp"

namespace hyperslab {
namespace {

/// The root in which to look for a name: that of the step, or else of the first step that has it.
Node root_for(Run& run, const std::string& name, std::optional<std::size_t> step) {
    const auto alone = serial_communicator();
    if (step || !run.is_series()) return run.root(step, *alone);
    for (std::size_t each = 0; each < run.step_count(); ++each) {
        if (Node root = run.root(each, *alone); root.find(name)) return root;
    }
    throw std::out_of_range(
        concat(run.name(), " has ", name, " in none of its ", run.step_count(), " finished steps"));
}

void list_datasets(Node root, std::set<std::string>& names) {
    // Links may lead to a group more than once, or in a circle.
    std::set<std::pair<std::string, std::uint64_t>> entered;
    for (std::vector<Node> waiting{std::move(root)}; !waiting.empty();) {
        const Node node = std::move(waiting.back());
        waiting.pop_back();
        if (node.entry.kind != Entry::Kind::group) {
            names.insert(node.name);
            continue;
        }
        if (node.entry.id != 0 && !entered.emplace(node.store->path(), node.entry.id).second)
            continue;
        for (const std::string& name : node.members()) {
            const std::optional<Link> link = node.store->use([&](Catalog& catalog) {
                return catalog.link(join_path(node.path(), name), node.view);
            });
            const Link::Kind kind = link ? link->kind : Link::Kind::hard;
            std::optional<Node> member;
            try {
                member = node.find(name);
            } catch (const CorruptFileError&) {
                if (kind == Link::Kind::hard) throw;
            }
            // A soft link's group is listed under its own name.
            if (member && (kind != Link::Kind::soft || member->entry.kind != Entry::Kind::group)) {
                waiting.push_back(std::move(*member));
            }
        }
    }
}

}  // namespace

File::File(const std::string& path, std::shared_ptr<const Communicator> comm, FileOptions options) {
    if (!comm) throw std::invalid_argument("the communicator is null");
    require_same(*comm, concat("File(", path, options.series ? ", series)" : ")"));
    run_ = std::make_shared<Run>(
        std::make_shared<const Session>(Session{std::move(comm), std::move(options)}), path);
}

std::size_t File::step_count() const { return run_->step_count(); }
std::vector<std::uint64_t> File::iterations() const { return run_->iterations(); }
bool File::writer_active() const { return run_->writer_active(); }

std::vector<std::string> File::names(std::optional<std::size_t> step) const {
    std::set<std::string> names;
    const bool visits_all = !step && run_->is_series();
    for (std::size_t each = 0; each < (visits_all ? step_count() : 1); ++each) {
        const Node root = run_->root(visits_all ? each : step, *serial_communicator());
        list_datasets(root.find("/").value_or(root), names);
    }
    return {names.begin(), names.end()};
}

Dataset File::dataset(const std::string& name, std::optional<std::size_t> step) const {
    return Group(std::make_shared<const Node>(root_for(*run_, name, step))).dataset(name);
}

Group File::group(const std::string& name, std::optional<std::size_t> step) const {
    return Group(std::make_shared<const Node>(root_for(*run_, name, step))).group(name);
}

void File::refresh() const {
    require_same(*run_->session().comm, "refresh()");
    run_->refresh();
}

}  // namespace hyperslab
