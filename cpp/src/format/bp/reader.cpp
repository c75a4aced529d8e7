#include "format/bp/reader.hpp"

#include "format/bp/table_builder.hpp"

namespace hyperslab::bp {
namespace {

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
    if (!parser_) parser_ = header_.version == 5 ? make_bp5_parser() : make_bp4_parser();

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

Description Reader::describe(Id variable, Step step) const {
    if (!parser_) throw std::invalid_argument(concat(storage_->name(), " is closed"));
    if (!catalog_.variables().at(variable).step_in(step)) {
        throw std::out_of_range(concat(label(variable, step), " was not written"));
    }
    // What is still on disk must be what was scanned.
    if (!metadata_.records.in_memory()) storage_->check_unchanged();
    return with_context([&] { return label(variable, step); },
                        [&] {
                            Describer describer;
                            parser_->visit(
                                header_, metadata_, variable, step,
                                [&](const StoredBlock& block) { return describer.add(block); });
                            return std::move(describer).finish();
                        });
}

TablePtr Reader::table(Id variable, Step step) const { return build(variable, step, false); }

TablePtr Reader::all_blocks(Id variable, Step step) const { return build(variable, step, true); }

TablePtr Reader::build(Id variable, Step step, bool every_value) const {
    const Description description = describe(variable, step);
    const TableBuilder::SubfileSource subfile_source = [this](std::uint64_t subfile) {
        return storage_->file(subfile_path(subfile));
    };
    const auto fill = [&] {
        auto table = std::make_shared<BlockTable>(storage_, catalog_.variables()[variable].path,
                                                  description.type, description.shape);
        table->step = step;
        TableBuilder builder(*table, description, header_.order, subfile_source);
        if (every_value && description.kind == Kind::global_value) table->local = true;
        parser_->visit(header_, metadata_, variable, step,
                       [&](const StoredBlock& block) { return builder.add(block); });
        builder.finish();
        return table;
    };
    TablePtr table = with_label([&] { return label(variable, step); }, fill);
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
