// Opens bytes in memory as a catalogue, and visits what it has.
#pragma once

#include <deque>

#include "format/registry.hpp"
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

inline void check_dataset(Catalog& catalog, const Entry& entry, const std::string& path) {
    for (const Step step : catalog.steps(entry.id)) {
        require(step < catalog.status().step_count);
        try {
            const Description description = catalog.describe(entry.id, step);
            const TablePtr table = catalog.all_blocks(entry.id, step, path);
            require(table->shape == description.shape && table->type == description.type);
            // Whatever the file says, chunks start inside their dataset.
            for (std::size_t block = 0; table->padded_edges && block < table->blocks.size();
                 ++block) {
                for (std::size_t axis = 0; axis < table->ndim(); ++axis) {
                    require(table->boxes[block].lo(axis) <= table->shape[axis]);
                }
            }
            check_table(*table);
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
            const std::optional<Entry> entry = catalog.find(path, {});
            if (!entry || entry->kind == Entry::Kind::declined) continue;
            (void)catalog.attributes(path, {});
            if (entry->kind == Entry::Kind::dataset) {
                check_dataset(catalog, *entry, path);
                continue;
            }
            for (const std::string& name : catalog.members(path, {})) {
                waiting.push_back(normal_path(concat(path, "/", name)));
            }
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
