#include "format/bp/reader.hpp"

#include "format/bp/notes.hpp"
#include "format/bp/table_builder.hpp"

namespace hyperslab::bp {
namespace {

std::unique_ptr<Parser> make_parser(int version) {
    if (version == 3) return make_bp3_parser();
    return version == 4 ? make_bp4_parser() : make_bp5_parser();
}

/// Like `with_context`, but leaves alone the errors of a table, which have the label already.
template <class Label, class Work>
auto with_label(const Label& label, const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        if (std::string_view(error.what()).starts_with(label())) throw;
        return with_context(label, []() -> decltype(work()) { throw; });
    }
}

}  // namespace

Bytes Reader::load(bool for_others) {
    const Metadata& metadata = loaded_.emplace(loader_.load(metadata_, for_others));
    return for_others ? serialize(metadata) : Bytes();
}

void Reader::refresh(BytesView loaded) {
    storage_->check_open();
    if (!loaded_) storage_->file_system().forget_stamps();
    metadata_.update(loaded_ ? std::move(*loaded_) : deserialize(loaded));
    loaded_.reset();
    storage_->forget_bytes_around();
    with_context([&] { return storage_->name(); }, [&] { scan(); });
}

Status Reader::status() const {
    return {concat("bp", header_.version), contents_.step_count(), header_.writer_active,
            header_.flattened && header_.writer_active, damage_};
}

const NameTree::Node& Reader::node_at(std::string_view path) const {
    static const NameTree::Node nothing(std::pmr::null_memory_resource());
    const NameTree::Node* node = contents_.names().find(path);
    return node != nullptr ? *node : nothing;
}

std::optional<Entry> Reader::find(std::string_view path, StepView view) {
    const NameTree::Node& node = node_at(path);
    if (node.variable) {
        if (const StepView step = contents_.variables()[*node.variable].step_in(view)) {
            return {{Entry::Kind::dataset, *node.variable, step}};
        }
    }
    if (path.empty() || contents_.is_group(node, view)) return Entry{};
    return std::nullopt;
}

std::vector<std::string> Reader::members(std::string_view path, StepView view) {
    return contents_.members(node_at(path), view);
}

Catalog::Attributes Reader::attributes(std::string_view path, StepView view) {
    Attributes found;
    for (const auto& [name, id] : node_at(path).attributes) {
        if (const auto* value = contents_.attributes()[id].value_in(view))
            found.emplace_back(name, *value);
    }
    return found;
}

std::optional<AttributeValue> Reader::attribute(std::string_view path, std::string_view name,
                                                StepView view) {
    const auto& known = node_at(path).attributes;
    const auto found = known.find(name);
    const auto* value =
        found == known.end() ? nullptr : contents_.attributes()[found->second].value_in(view);
    return value != nullptr ? std::optional(*value) : std::nullopt;
}

void Reader::close() {
    metadata_ = {};
    parser_.reset();
}

void Reader::scan() {
    damage_.clear();
    if (metadata_.version == 3) {
        header_ = parse_footer(metadata_.records.bytes(), metadata_.records.end()).header;
    } else if (metadata_.index.end() > 0) {
        header_ = parse_index_header(metadata_.index.bytes());
    } else {
        // A writer may leave all its files empty until the first step ends.
        header_.version = metadata_.version;
        header_.writer_active = true;
        return;
    }
    if (!parser_) parser_ = make_parser(header_.version);

    try {
        parser_->scan(header_, metadata_, contents_);
    } catch (const Error& error) {
        // Flattened steps are one step, which stands or falls as a whole.
        contents_.cut_to(header_.flattened && !header_.writer_active ? 0 : contents_.step_count());
        // A shared file system may show a running writer's files out of order.
        if (header_.writer_active && dynamic_cast<const CutShortError*>(&error) != nullptr) return;
        if (contents_.step_count() == 0) throw;
        damage_ =
            concat("steps from ", contents_.step_count(), " on cannot be read: ", error.what());
    }
}

void Reader::visit(std::uint64_t variable, Step step, const BlockVisitor& visitor) const {
    if (!parser_) throw std::invalid_argument(concat(storage_->name(), " is closed"));
    if (!contents_.variables().at(variable).step_in(step)) {
        throw std::out_of_range(concat(label(variable, step), " was not written"));
    }
    // What is still on disk must be what was scanned.
    if (!metadata_.records.in_memory()) storage_->check_unchanged();
    const BlockVisitor noted = as_noted(contents_, contents_.variables()[variable], step, visitor);
    parser_->visit(header_, metadata_, static_cast<Id>(variable), step, noted ? noted : visitor);
}

void Reader::visit_first_blocks(
    const std::function<void(const std::string&, const StoredBlock&)>& visitor) const {
    for (Id id = 0; id < contents_.variables().size(); ++id) {
        const Variable& variable = contents_.variables()[id];
        if (variable.steps.empty()) continue;
        parser_->visit(header_, metadata_, id, variable.steps.front(),
                       [&](const StoredBlock& block) {
                           visitor(variable.name, block);
                           return false;
                       });
    }
}

Description Reader::describe(std::uint64_t id, Step step) {
    const auto work = [&] {
        Describer describer;
        visit(id, step, [&](const StoredBlock& block) { return describer.add(block); });
        return std::move(describer).finish();
    };
    Summary summary = with_label([&] { return label(id, step); }, work);
    return {.type = summary.type,
            .strings = summary.type.kind == DataType::Kind::text,
            .fields = std::move(summary.members),
            .shape = std::move(summary.shape),
            .local = summary.kind == Kind::local_array};
}

std::vector<std::size_t> Reader::blocks_per_stored_step(std::uint64_t id) {
    std::vector<std::size_t> counts;
    if (!header_.flattened) return counts;
    visit(id, 0, [&](const StoredBlock& block) {
        // In BP5, the first block of a step has this flag.
        if (block.sets_shape || counts.empty()) counts.push_back(0);
        ++counts.back();
        return true;
    });
    return counts;
}

TablePtr Reader::build(std::uint64_t variable, Step step, bool every_value) const {
    const TableBuilder::SubfileSource subfile_source = [this](std::uint64_t subfile) {
        return storage_->file(subfile_path(subfile));
    };
    const auto work = [&] {
        TableBuilder builder(storage_, contents_.variables().at(variable).path, step, header_.order,
                             subfile_source);
        visit(variable, step, [&](const StoredBlock& block) {
            builder.add(block);
            return every_value || block.kind != Kind::global_value;
        });
        return std::move(builder).finish();
    };
    TablePtr table = with_label([&] { return label(variable, step); }, work);
    ++storage_->counters().tables_built;
    return table;
}

std::string Reader::label(std::uint64_t variable, Step step) const {
    return concat(storage_->name(), ": ", contents_.variables()[variable].path, " at step ", step);
}

std::string Reader::subfile_path(std::uint64_t subfile) const {
    if (header_.version != 3) return concat(path_, "/data.", subfile);
    if (!header_.has_subfiles) return path_;
    return concat(path_, ".dir/", path_.substr(path_.rfind('/') + 1), ".", subfile);
}

}  // namespace hyperslab::bp
