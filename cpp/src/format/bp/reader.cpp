#include "format/bp/reader.hpp"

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

Reader::Reader(std::shared_ptr<Storage> storage, std::string path, Metadata metadata)
    : storage_(std::move(storage)), path_(std::move(path)) {
    extend(std::move(metadata));
}

void Reader::extend(Metadata metadata) {
    storage_->check_open();
    metadata_ = std::move(metadata);
    with_context([&] { return storage_->name(); }, [&] { scan(); });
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
        parser_->scan(header_, metadata_, catalog_);
    } catch (const Error& error) {
        // Flattened steps are one step, which stands or falls as a whole.
        catalog_.cut_to(header_.flattened && !header_.writer_active ? 0 : catalog_.step_count());
        // A shared file system may show a running writer's files out of order.
        if (header_.writer_active && dynamic_cast<const CutShortError*>(&error) != nullptr) return;
        if (catalog_.step_count() == 0) throw;
        damage_ =
            concat("steps from ", catalog_.step_count(), " on cannot be read: ", error.what());
    }
}

void Reader::visit(Id variable, Step step, const BlockVisitor& visitor) const {
    if (!parser_) throw std::invalid_argument(concat(storage_->name(), " is closed"));
    if (!catalog_.variables().at(variable).step_in(step)) {
        throw std::out_of_range(concat(label(variable, step), " was not written"));
    }
    // What is still on disk must be what was scanned.
    if (!metadata_.records.in_memory()) storage_->check_unchanged();
    parser_->visit(header_, metadata_, variable, step, visitor);
}

Description Reader::describe(Id variable, Step step) const {
    const auto work = [&] {
        Describer describer;
        visit(variable, step, [&](const StoredBlock& block) { return describer.add(block); });
        return std::move(describer).finish();
    };
    return with_label([&] { return label(variable, step); }, work);
}

TablePtr Reader::table(Id variable, Step step) const { return build(variable, step, false); }

TablePtr Reader::all_blocks(Id variable, Step step) const { return build(variable, step, true); }

std::vector<std::size_t> Reader::blocks_per_stored_step(Id variable) const {
    std::vector<std::size_t> counts;
    visit(variable, 0, [&](const StoredBlock& block) {
        // In BP5, the first block of a step has this flag.
        if (block.sets_shape || counts.empty()) counts.push_back(0);
        ++counts.back();
        return true;
    });
    return counts;
}

TablePtr Reader::build(Id variable, Step step, bool every_value) const {
    const TableBuilder::SubfileSource subfile_source = [this](std::uint64_t subfile) {
        return storage_->file(subfile_path(subfile));
    };
    const auto work = [&] {
        TableBuilder builder(storage_, catalog_.variables().at(variable).path, step, header_.order,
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

std::string Reader::label(Id variable, Step step) const {
    return concat(storage_->name(), ": ", catalog_.variables()[variable].path, " at step ", step);
}

std::string Reader::subfile_path(std::uint64_t subfile) const {
    if (header_.version != 3) return concat(path_, "/data.", subfile);
    if (!header_.has_subfiles) return path_;
    return concat(path_, ".dir/", path_.substr(path_.rfind('/') + 1), ".", subfile);
}

}  // namespace hyperslab::bp
