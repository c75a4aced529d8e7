// Opens bytes in memory as a catalogue, and visits what it has.
#pragma once

#include <deque>

#include "format/registry.hpp"
#include "index/lazy_table.hpp"
#include "table_checks.hpp"

namespace hyperslab::fuzz {

/// Holds one file, "input".
class OneFile final : public FileSystem {
   public:
    explicit OneFile(BytesView bytes) : bytes_(bytes) {}

    std::shared_ptr<const FileSource> open(const std::string& path) const override {
        return std::make_shared<File>(path, path == "input" ? bytes_ : BytesView());
    }
    std::optional<FileStamp> stamp(const std::string& path) const override {
        return path == "input" ? std::optional(open(path)->stamp()) : std::nullopt;
    }

   private:
    class File final : public FileSource {
       public:
        File(const std::string& path, BytesView bytes) : FileSource(path), bytes_(bytes) {}
        FileStamp stamp() const override { return {.size_bytes = bytes_.size(), .regular = true}; }
        void read(std::uint64_t offset, MutableBytesView out) const override {
            if (out.empty()) return;
            require(offset, out.size());
            std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
        }

       private:
        BytesView bytes_;
    };

    BytesView bytes_;
};

inline CatalogOptions options_for(BytesView bytes) {
    return {std::make_shared<Storage>("input", std::make_shared<OneFile>(bytes)), "input"};
}

/// Follows every part of converted cells.
inline void check_cells(const Cells& cells, const StoredType& type, BytesView bytes, int& budget) {
    const std::size_t cell_bytes = type.stored.size_bytes;
    require(bytes.size() % cell_bytes == 0);
    for (; type.varies && !bytes.empty() && --budget > 0; bytes = bytes.subspan(cell_bytes)) {
        if (type.kind == StoredType::Kind::string) {
            (void)cells.text(type, bytes.data());
        } else if (type.kind == StoredType::Kind::sequence) {
            check_cells(cells, *type.base, cells.parts.at(Cells::place_of_part(bytes.data())),
                        budget);
        } else if (type.kind == StoredType::Kind::array) {
            check_cells(cells, *type.base, bytes.first(cell_bytes), budget);
        }
        for (const auto& [name, offset, member] : type.members) {
            check_cells(cells, *member, bytes.subspan(offset, member->stored.size_bytes), budget);
        }
    }
}

inline void check_cells(const Cells& cells) {
    int budget = 1000;
    if (cells.type && !cells.type->declined) check_cells(cells, *cells.type, cells.bytes, budget);
}

/// Reads the first few cells from the input itself, and converts them.
inline void check_first_cells(Catalog& catalog, const Entry& entry, const TablePtr& table) {
    if (table->type.size_bytes > max_cell_bytes) return;
    const Box window = window_of(BlockTable(table->storage, "", table->type, table->shape));
    const Read read(table, Selection::of(window), {.on_gap = OnGap::fill, .threads = 1});
    if (!is_cheap(read)) return;
    Bytes stored(window.size() * table->type.size_bytes);
    (void)read.into(ArrayView::dense(stored.data(), window.count, table->type.size_bytes));
    check_cells(catalog.convert(entry.id, stored));
}

inline void check_dataset(Catalog& catalog, const Entry& entry, const std::string& path) {
    for (const Step step : catalog.steps(entry.id)) {
        require(step < catalog.status().step_count);
        try {
            const Description description = catalog.describe(entry.id, step);
            const TablePtr lazy = catalog.all_blocks(entry.id, step, path);
            if (description.stored_type) check_first_cells(catalog, entry, lazy);
            const TablePtr table = whole_table(lazy);
            require(table->shape == description.shape && table->type == description.type);
            // Whatever the file says, chunks start inside their dataset.
            for (std::size_t block = 0; table->padded_edges && block < table->blocks.size();
                 ++block) {
                for (std::size_t axis = 0; axis < table->ndim(); ++axis) {
                    require(table->boxes[block].lo(axis) <= table->shape[axis]);
                }
            }
            check_table(*table);
            (void)catalog.scales(path);
        } catch (const Error&) {
            continue;
        }
    }
}

inline void check_catalog(Catalog& catalog) {
    constexpr int max_objects = 500;
    std::deque<std::string> waiting{""};
    for (int count = 0; !waiting.empty() && count < max_objects; ++count, waiting.pop_front()) {
        try {
            const std::string& path = waiting.front();
            (void)catalog.link(path, {});
            const std::optional<Entry> entry = catalog.find(path, {});
            if (!entry || entry->kind > Entry::Kind::dataset) continue;
            const Catalog::Attributes attributes = catalog.attributes(path, {});
            for (const auto& [name, value] : attributes) {
                if (value.cells) check_cells(*value.cells);
            }
            if (entry->kind == Entry::Kind::dataset) {
                check_dataset(catalog, *entry, path);
            } else {
                for (const std::string& name : catalog.members(path, {})) {
                    waiting.push_back(normal_path(concat(path, "/", name)));
                }
            }
            if (!attributes.empty()) (void)catalog.attribute(path, attributes.back().first, {});
        } catch (const Error&) {
            continue;
        }
    }
}

/// As a rank does that gets the metadata from another.
inline void open_file(std::string_view format, BytesView bytes) {
    try {
        (void)detect(*options_for(bytes).storage, "input", format);
        const Bytes loaded = format_named(format).open(options_for(bytes))->load(true);
        const std::unique_ptr<Catalog> catalog = format_named(format).open(options_for(bytes));
        catalog->refresh(loaded);
        check_catalog(*catalog);
    } catch (const Error&) {
        return;
    }
}

}  // namespace hyperslab::fuzz
