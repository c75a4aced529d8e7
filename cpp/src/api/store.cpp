#include "api/store.hpp"

#include <cstdio>

#include "api/together.hpp"
#include "comm/messages.hpp"
#include "format/registry.hpp"
#include "number/convert.hpp"

namespace hyperslab {
namespace {

constexpr std::string_view group_table = "__openPMD_groups";
constexpr std::string_view bookkeeping[] = {"__hyperslab__", "__is_boolean__", group_table,
                                            "__openPMD_internal"};

}  // namespace

void Session::warn(const Warnings& warnings) const {
    for (const std::string& warning : warnings) {
        if (options.on_warning) {
            options.on_warning(warning);
        } else {
            std::fprintf(stderr, "hyperslab: warning: %s\n", warning.c_str());
        }
    }
}

Store::Store(std::shared_ptr<Storage> storage, const std::string& path, const Communicator& comm)
    : storage_(std::move(storage)) {
    const Bytes detected = from_root(comm, [&](Bytes& message) {
        const auto [format, found] = detect(*storage_, path);
        put_text(message, format->name);
        put_text(message, found);
    });
    Cursor message = open_message(detected);
    const Format& format = format_named(take_text(message));
    path_ = take_text(message);
    has_steps_ = format.has_steps;
    together(comm, nullptr, [&] { catalog_ = format.open({storage_, path_}); });
    refresh(comm);
}

Status Store::status() const {
    return use([](Catalog& catalog) { return catalog.status(); });
}

void Store::refresh(const Communicator& comm) const {
    const Bytes loaded =
        from_root(comm, [&](Bytes& message) { message = catalog_->load(comm.size() > 1); });
    together(comm, nullptr, [&] { use([&](Catalog& catalog) { catalog.refresh(loaded); }); });
}

std::optional<Entry> Store::find(const std::string& path, StepView view) const {
    std::optional<Entry> entry = use([&](Catalog& catalog) { return catalog.find(path, view); });
    if (!has_steps_ || !entry || entry->kind != Entry::Kind::group || path.empty()) return entry;
    if (std::ranges::count(bookkeeping, path.substr(0, path.find('/'))) > 0) return std::nullopt;
    // Attributes linger in later steps. This table has the latest step that wrote each group.
    const std::size_t name_start = path.rfind('/') + 1;
    const auto written = attribute(join_path(std::string(group_table), path.substr(0, name_start)),
                                   path.substr(name_start), view);
    if (view && written && counts_of(*written) != std::vector<std::uint64_t>{*view}) {
        return std::nullopt;
    }
    return entry;
}

std::vector<std::string> Store::members(const std::string& path, StepView view) const {
    auto names = use([&](Catalog& catalog) { return catalog.members(path, view); });
    if (has_steps_) {
        std::erase_if(names, [&](const auto& name) { return !find(join_path(path, name), view); });
    }
    return names;
}

std::optional<AttributeValue> Store::attribute(const std::string& path, const std::string& name,
                                               StepView view) const {
    return use([&](Catalog& catalog) { return catalog.attribute(path, name, view); });
}

Extents shape_of(const AttributeValue& value) {
    if (value.cells) return value.cells->shape.value_or(Extents{0});
    if (!value.is_array) return {};
    const bool is_text = value.type.kind == DataType::Kind::text;
    return {static_cast<Index>(is_text ? value.strings.size()
                                       : value.numbers.size() / value.type.size_bytes)};
}

std::vector<std::string> texts_of(const AttributeValue& value) {
    return value.cells ? value.cells->texts() : value.strings;
}

std::vector<std::uint64_t> counts_of(const AttributeValue& value) {
    const DataType wanted = data_type_of<std::uint64_t>();
    if (!can_cast(value.type, wanted)) return {};
    const Bytes& stored = value.cells ? value.cells->bytes : value.numbers;
    std::vector<std::uint64_t> counts(stored.size() / value.type.size_bytes);
    cast_cells(stored, value.type, std::as_writable_bytes(std::span(counts)), wanted);
    return counts;
}

}  // namespace hyperslab
