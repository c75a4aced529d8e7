#include "hyperslab/file.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "api/open_file.hpp"
#include "api/together.hpp"
#include "comm/messages.hpp"
#include "format/registry.hpp"
#include "geometry/copy.hpp"

namespace hyperslab {
namespace {

StepView checked_step(const OpenFile& file, std::optional<std::size_t> step) {
    if (!step) return std::nullopt;
    if (*step < file.step_count) return static_cast<Step>(*step);
    throw std::out_of_range(concat(file.storage->name(), " has no step ", *step, ": it has ",
                                   file.step_count, " finished steps"));
}

[[noreturn]] void refuse_declined(const OpenFile& file, std::string_view path) {
    throw UnsupportedError(concat(file.storage->name(), ": /", path,
                                  " is stored in a way that is read only from Python"));
}

/// C++ has no types in the other byte order.
TablePtr in_native_order(TablePtr table) {
    if (!table->type.swapped) return table;
    const auto swapped = std::make_shared<BlockTable>(*table);
    DataType& type = swapped->type;
    type.swapped = false;
    swapped->swap_unit_bytes = type.size_bytes / (type.kind == DataType::Kind::complex ? 2 : 1);
    swap_bytes(swapped->fill_value, swapped->swap_unit_bytes);
    return swapped;
}

}  // namespace

void OpenFile::warn(const Warnings& warnings) const {
    for (const std::string& warning : warnings) {
        if (options.on_warning) {
            options.on_warning(warning);
        } else {
            std::fprintf(stderr, "hyperslab: warning: %s\n", warning.c_str());
        }
    }
}

File::File(const std::string& path, std::shared_ptr<const Communicator> comm, FileOptions options) {
    if (!comm) throw std::invalid_argument("the communicator is null");
    auto file = std::make_shared<OpenFile>();
    file->comm = std::move(comm);
    file->options = std::move(options);
    file->storage = std::make_shared<Storage>(path);
    const Communicator& ranks = *file->comm;
    require_same(ranks, concat("File(", path, ")"));

    Bytes detected;
    Bytes loaded;
    together(ranks, nullptr, [&] {
        if (ranks.rank() != 0) return;
        const auto [format, found] = detect(*file->storage, std::filesystem::current_path() / path);
        put_text(detected, format->name);
        put_text(detected, found);
        file->catalog = format->open({file->storage, found});
        loaded = file->catalog->load(ranks.size() > 1);
    });
    broadcast(ranks, detected, 0);
    broadcast(ranks, loaded, 0);
    together(ranks, nullptr, [&] {
        if (!file->catalog) {
            Cursor message = open_message(detected);
            const Format& format = format_named(take_text(message));
            file->catalog = format.open({file->storage, take_text(message)});
        }
        file->catalog->refresh(loaded);
        if (file->catalog->kind("", {}) != Entry::Kind::group) refuse_declined(*file, "");
    });
    const Status status = file->catalog->status();
    file->step_count = status.step_count;
    file_ = file;
    if (!status.damage.empty()) {
        file->warn_once({concat(path, ": only the first ", step_count(),
                                " steps can be read: ", status.damage)});
    }
}

std::size_t File::step_count() const { return file_->step_count; }

std::vector<std::string> File::names(std::optional<std::size_t> step) const {
    const StepView view = checked_step(*file_, step);
    const std::scoped_lock lock(file_->catalog_mutex);
    Catalog& catalog = *file_->catalog;
    std::vector<std::string> names;
    // Links may lead to a group more than once, or in a circle.
    std::set<std::uint64_t> entered;
    for (std::vector<std::string> waiting{""}; !waiting.empty();) {
        const std::string path = std::move(waiting.back());
        waiting.pop_back();
        if (catalog.kind(path, view) != Entry::Kind::group) {
            names.push_back("/" + path);
            continue;
        }
        const std::uint64_t id = catalog.find(path, view).value_or(Entry{}).id;
        if (id != 0 && !entered.insert(id).second) continue;
        for (const std::string& name : catalog.members(path, view)) {
            waiting.push_back(path.empty() ? name : concat(path, "/", name));
        }
    }
    std::ranges::sort(names);
    return names;
}

Dataset File::dataset(const std::string& name, std::optional<std::size_t> step) const {
    const StepView view = checked_step(*file_, step);
    const std::string path = normal_path(name);
    const std::scoped_lock lock(file_->catalog_mutex);
    const std::optional<Entry> entry = file_->catalog->find(path, view);
    if (!entry || entry->kind == Entry::Kind::group) {
        throw std::out_of_range(concat(file_->storage->name(), " has no dataset ", name,
                                       step ? concat(" in step ", *step) : ""));
    }
    if (entry->kind == Entry::Kind::declined) {
        refuse_declined(*file_, path);
    }
    return {file_,
            in_native_order(file_->catalog->table(entry->id, entry->step.value_or(0), path, {}))};
}

}  // namespace hyperslab
