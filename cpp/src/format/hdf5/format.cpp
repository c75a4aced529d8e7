#include "format/hdf5/format.hpp"

#include <cstring>

#include "format/file_catalog.hpp"
#include "format/hdf5/walker.hpp"

namespace hyperslab::hdf5 {
namespace {

/// How much metadata one rank reads for the others: 1 MiB.
constexpr std::uint64_t shared_pages = 256;

Description description_of(DatasetHeader dataset) {
    return {.type = dataset.type,
            .declined_type = std::move(dataset.unparsed_type),
            .shape = std::move(dataset.shape),
            .chunks = std::move(dataset.chunk_shape),
            .has_storage = dataset.data != no_address,
            .declares_fill = !dataset.fill_value.empty()};
}

/// An id is the address of an object's header.
class WalkedCatalog final : public FileCatalog {
   public:
    using FileCatalog::FileCatalog;

    [[nodiscard]] Status status() const override {
        const Superblock& superblock = walker_->metadata().superblock();
        return {"hdf5", 1, superblock.open_for_writing, superblock.open_for_swmr};
    }

    std::optional<Entry> find(std::string_view path, StepView /*view*/) override {
        std::optional<Object> object = in_file([&] { return walker_->find(path); });
        if (!object) return std::nullopt;
        Entry entry{.id = object->address, .declines_attributes = object->has_attributes};
        if (object->dataset) {
            entry.kind = Entry::Kind::dataset;
            entry.description = description_of(std::move(*object->dataset));
        } else if (!object->group) {
            entry.kind = Entry::Kind::declined;
        }
        return entry;
    }

    std::vector<std::string> members(std::string_view path, StepView /*view*/) override {
        const Listings::Links links = in_file([&] {
            const std::optional<Object> object = walker_->find(path);
            if (!object || !object->group) {
                throw CorruptFileError(concat("/", path, " is no longer a group"));
            }
            return walker_->links(*object->group);
        });
        std::vector<std::string> names;
        names.reserve(links->size());
        for (const Link& link : *links) names.push_back(link.name);
        return names;
    }

    Description describe(std::uint64_t id, Step /*step*/) override {
        return description_of(in_file([&] { return walker_->dataset(id); }));
    }

    Bytes read_index(std::uint64_t id) override {
        const ChunkIndex index =
            in_file([&] { return walker_->chunk_index(walker_->dataset(id)); });
        const BytesView bytes = std::as_bytes(std::span(index));
        return {bytes.begin(), bytes.end()};
    }

    TablePtr table(std::uint64_t id, Step /*step*/, std::string_view path,
                   BytesView index) override {
        return in_file([&] {
            DatasetHeader dataset = walker_->dataset(id);
            ChunkIndex chunks(index.size() / sizeof(std::uint64_t));
            if (chunks.empty()) {
                chunks = walker_->chunk_index(dataset);
            } else {
                std::memcpy(chunks.data(), index.data(), std::span(chunks).size_bytes());
            }
            const auto table = new_table(storage(), concat("/", path), dataset.type,
                                         std::move(dataset.shape), std::move(dataset.fill_value));
            if (!dataset.chunk_shape.empty()) {
                add_chunks(*table, file(), dataset.chunk_shape, dataset.filters, chunks);
            } else if (dataset.data != no_address) {
                add_contiguous(*table, file(), walker_->metadata().offset_of(dataset.data));
            }
            return table;
        });
    }

   private:
    void open() override {
        walker_ = in_file([&] { return std::make_unique<Walker>(metadata()); });
    }
    void read_ahead() override { walker_->read_ahead(shared_pages); }

    std::unique_ptr<Walker> walker_;
};

bool has_user_block(Storage& storage, const std::shared_ptr<const FileSource>& file,
                    std::uint64_t size_bytes) {
    std::string found(file_signature.size(), '\0');
    for (std::uint64_t offset = 512; offset + found.size() <= size_bytes; offset *= 2) {
        storage.read_metadata(file, offset, std::as_writable_bytes(std::span(found)));
        if (found == file_signature) return true;
    }
    return false;
}

}  // namespace

Format format() {
    return {.name = "hdf5",
            .suffixes = {{".h5", "hdf5"},
                         {".hdf5", "hdf5"},
                         {".hdf", "hdf5"},
                         {".he5", "hdf5"},
                         {".nc", "hdf5"},
                         {".nc4", "hdf5"}},
            .open = open_as<WalkedCatalog>,
            .signatures = {file_signature},
            .recognises = has_user_block};
}

}  // namespace hyperslab::hdf5
