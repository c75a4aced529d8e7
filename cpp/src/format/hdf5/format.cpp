#include "format/hdf5/format.hpp"

#include <cstring>

#include "format/file_catalog.hpp"
#include "format/hdf5/chunk_index.hpp"
#include "format/hdf5/conversion.hpp"
#include "format/hdf5/tables.hpp"
#include "index/lazy_table.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab::hdf5 {
namespace {

/// How much metadata one rank reads for the others: 1 MiB.
constexpr std::uint64_t shared_pages = 256;
constexpr std::size_t max_kept_virtual_tables = 1024;

/// Whether the core can give the values, and not only say where they are.
bool is_readable(const DatasetHeader& dataset) {
    const StoredType& type = *dataset.type;
    if (dataset.is_null || type.declined) return false;
    // Their stored bytes point into one file's heap, and the library gives no stored bytes of them.
    return !type.varies || (!dataset.options.is_virtual && can_decode(codec_of(dataset)));
}

AttributeValue value_of(Cells cells) {
    return {.type = cells.type ? cells.type->stored : DataType{},
            .cells = std::make_shared<const Cells>(std::move(cells))};
}

/// An id is the address of an object's header. Thread-safe once it is open.
class Hdf5Catalog final : public FileCatalog {
   public:
    using FileCatalog::FileCatalog;

    [[nodiscard]] bool is_thread_safe() const override { return true; }

    [[nodiscard]] Status status() const override {
        const Superblock& superblock = file_->superblock();
        return {"hdf5", 1, superblock.open_for_writing, superblock.open_for_swmr};
    }

    void close() override {
        if (file_) file_->forget();
        decltype(virtual_tables_) dropped;
        const std::scoped_lock lock(fork_lock());
        dropped.swap(virtual_tables_);
    }

    std::optional<Entry> find(std::string_view path, StepView /*view*/) override {
        try {
            Found found = file_->walk([&](Walker& walker) { return walker.find(path); });
            if (found.external) {
                const auto link = std::make_shared<Link>(std::move(*found.external));
                link->found = file_->locate(link->file, SharedFile::Named::link_target);
                return Entry{.kind = Entry::Kind::elsewhere, .link = link};
            }
            if (!found.object) return std::nullopt;
            Entry entry{.id = found.object->header.address()};
            if (const auto& dataset = found.object->dataset; dataset && is_readable(*dataset)) {
                entry.kind = Entry::Kind::dataset;
                entry.description = description_of(*dataset, path);
                if (dataset->layout == DatasetHeader::Layout::contiguous) {
                    entry.table = make_table(file_, *dataset, concat("/", path));
                }
            } else if (!found.object->group) {
                entry.kind = Entry::Kind::declined;
            }
            return entry;
        } catch (const VirtualCircleError&) {
            throw;
        } catch (const UnsupportedError&) {
            return Entry{.kind = Entry::Kind::declined};
        }
    }

    std::optional<Link> link(std::string_view path, StepView /*view*/) override {
        const std::size_t name_start = path.rfind('/') + 1;
        return file_->walk([&](Walker& walker) -> std::optional<Link> {
            const ObjectPtr holder = walker.find(path.substr(0, name_start)).object;
            if (!holder || !holder->group) return std::nullopt;
            if (path.substr(name_start) == ".") return Link{};
            const std::optional<Member> member =
                walker.member(*holder->group, path.substr(name_start));
            return member ? std::optional(link_of(*member)) : std::nullopt;
        });
    }

    std::vector<std::string> members(std::string_view path, StepView /*view*/) override {
        const Listings::Members members = file_->walk(
            [&](Walker& walker) { return walker.members(*existing_group(walker, path)); });
        std::vector<std::string> names;
        names.reserve(members->size());
        for (const Member& member : *members) names.push_back(member.name);
        return names;
    }

    std::size_t member_count(std::string_view path) override {
        return file_->walk([&](Walker& walker) {
            const auto group = existing_group(walker, path);
            const std::optional<std::uint64_t> count = group->recorded_count();
            return count ? *count : walker.members(*group)->size();
        });
    }

    std::size_t attribute_count(std::string_view path) override {
        return file_->walk([&](Walker& walker) {
            return count_attributes(walker.metadata(), existing(walker, path)->header);
        });
    }

    Attributes attributes(std::string_view path, StepView /*view*/) override {
        std::vector<StoredAttribute> stored =
            file_->walk([&](Walker& walker) { return walker.attributes(*existing(walker, path)); });
        Attributes attributes;
        attributes.reserve(stored.size());
        for (StoredAttribute& each : stored) {
            attributes.emplace_back(std::move(each.name), value_of(std::move(each.cells)));
        }
        return attributes;
    }

    std::optional<AttributeValue> attribute(std::string_view path, std::string_view name,
                                            StepView /*view*/) override {
        std::optional<Cells> cells = file_->walk(
            [&](Walker& walker) { return walker.attribute(*existing(walker, path), name); });
        return cells ? std::optional(value_of(std::move(*cells))) : std::nullopt;
    }

    std::vector<std::vector<std::string>> scales(std::string_view path) override {
        return file_->walk([&](Walker& walker) {
            std::vector<std::vector<std::string>> axes;
            const std::optional<Cells> list =
                walker.attribute(*existing(walker, path), "DIMENSION_LIST");
            if (!list || list->type->kind != StoredType::Kind::sequence ||
                list->type->base->kind != StoredType::Kind::reference) {
                return axes;
            }
            for (std::size_t at = 0; at < list->bytes.size(); at += list->type->stored.size_bytes) {
                std::vector<std::string>& paths = axes.emplace_back();
                Fields references = walker.metadata().over(
                    list->parts[Cells::place_of_part(&list->bytes[at])], 0, "a dimension list");
                while (references.remaining() > 0) {
                    Fields one =
                        references.part(list->type->base->stored.size_bytes, "a reference");
                    if (auto found = walker.path_to(one.address(), path)) paths.push_back(*found);
                }
            }
            return axes;
        });
    }

    Description describe(std::uint64_t id, Step /*step*/) override {
        return description_of(*dataset_at(id), "");
    }

    StorageOptions storage_options(std::uint64_t id) override { return dataset_at(id)->options; }

    Cells convert(std::uint64_t id, BytesView stored) override {
        const StoredTypePtr type = dataset_at(id)->type;
        if (type->declined || stored.size() % type->stored.size_bytes != 0) {
            throw std::invalid_argument("these are no cells of that dataset");
        }
        return file_->walk([&](Walker& walker) {
            Cells cells{type, std::nullopt, Bytes(stored.begin(), stored.end())};
            convert_stored(walker.metadata(), walker.heap(), cells);
            return cells;
        });
    }

    /// The chunks of a chunked dataset, or the requests that a virtual one makes.
    Bytes read_index(std::uint64_t id) override {
        const auto dataset = dataset_at(id);
        if (dataset->options.is_virtual) {
            const auto recording = std::make_shared<Recording>();
            whole_table(make_table(anew(recording), *dataset, ""));
            return recording->finish();
        }
        if (dataset->chunk_shape.empty()) return {};
        const ChunkIndex index = file_->walk([&](Walker& walker) {
            return find_chunks(walker.metadata(), *dataset, Selection::all(dataset->shape));
        });
        const BytesView bytes = std::as_bytes(std::span(index));
        return {bytes.begin(), bytes.end()};
    }

    TablePtr table(std::uint64_t id, Step /*step*/, std::string_view path,
                   BytesView index) override {
        const auto dataset = dataset_at(id);
        const std::string name = concat("/", path);
        if (dataset->options.is_virtual) {
            if (index.empty()) return virtual_table_of(*dataset, name);
            return whole_table(
                make_table(anew(std::make_shared<Recording>(index)), *dataset, name));
        }
        if (index.empty()) return make_table(file_, *dataset, name);
        ChunkIndex chunks(index.size() / sizeof(std::uint64_t));
        std::memcpy(chunks.data(), index.data(), std::span(chunks).size_bytes());
        return chunked_table(*file_, *dataset, name, chunks);
    }

   private:
    void open() override {
        file_ = std::make_shared<const SharedFile>(metadata());
        const Superblock& superblock = file_->superblock();
        // HDF5 keeps such a file consistent only for SWMR, and refuses it otherwise too.
        if (superblock.version == 3 && superblock.open_for_writing && !superblock.open_for_swmr &&
            !options().reads_unfinished) {
            throw UnfinishedError(concat(
                storage()->name(), " is marked as open for writing: its writer is still running, ",
                "or the file was not closed. If no writer is running, `h5clear -s` on a copy ",
                "removes the mark"));
        }
    }

    void read_ahead() override {
        file_->walk([](Walker& walker) { walker.read_ahead(shared_pages); });
    }

    /// The same file, of which nothing has been read, so that every request meets the recording.
    [[nodiscard]] SharedFilePtr anew(std::shared_ptr<Recording> recording) const {
        return std::make_shared<const SharedFile>(std::make_shared<MetadataSource>(
            storage(), metadata()->path(), metadata()->size_bytes(), std::move(recording)));
    }

    static ObjectPtr existing(Walker& walker, std::string_view path) {
        ObjectPtr object = walker.find(path).object;
        if (!object) throw CorruptFileError(concat("/", path, " is no longer there"));
        return object;
    }

    static std::shared_ptr<const Group> existing_group(Walker& walker, std::string_view path) {
        const ObjectPtr object = existing(walker, path);
        if (!object->group) throw CorruptFileError(concat("/", path, " is no longer a group"));
        return {object, &*object->group};
    }

    [[nodiscard]] std::shared_ptr<const DatasetHeader> dataset_at(Address address) const {
        return file_->walk([&](Walker& walker) {
            const ObjectPtr object = walker.object(address);
            if (!object->dataset) walker.metadata().damaged(address, "an object", "is no dataset");
            return std::shared_ptr<const DatasetHeader>(object, &*object->dataset);
        });
    }

    /// Kept, so that its sources are opened once, and its shape stays what they made it.
    TablePtr virtual_table_of(const DatasetHeader& dataset, const std::string& name) {
        decltype(virtual_tables_) dropped;
        std::unique_lock lock(fork_lock());
        const auto known = virtual_tables_.find(dataset.address);
        if (known != virtual_tables_.end()) return known->second;
        lock.unlock();
        const TablePtr table = make_table(file_, dataset, name);
        const std::scoped_lock again(fork_lock());
        if (virtual_tables_.size() == max_kept_virtual_tables) dropped.swap(virtual_tables_);
        return virtual_tables_.try_emplace(dataset.address, table).first->second;
    }

    Description description_of(const DatasetHeader& dataset, std::string_view path) {
        const StorageOptions& options = dataset.options;
        // An unlimited mapping sets the shape, whatever limits the dataset itself has.
        return {.type = dataset.type->stored,
                .stored_type = dataset.type,
                .shape = options.is_virtual ? virtual_table_of(dataset, concat("/", path))->shape
                                            : dataset.shape,
                .chunks = dataset.chunk_shape,
                .has_index = options.is_virtual || !dataset.chunk_shape.empty(),
                .has_storage = dataset.data != no_address || !options.external.empty(),
                .declares_fill = dataset.is_filled};
    }

    SharedFilePtr file_;
    /// By address, under `fork_lock`.
    std::map<Address, TablePtr> virtual_tables_;
};

bool has_user_block(Storage& storage, const std::shared_ptr<const FileSource>& file,
                    std::uint64_t size_bytes) {
    const auto read = [&](std::uint64_t offset, MutableBytesView out) {
        storage.read_metadata(file, offset, out);
    };
    return find_signature(size_bytes, read).has_value();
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
            .open = open_as<Hdf5Catalog>,
            .signatures = {file_signature},
            .recognises = has_user_block};
}

}  // namespace hyperslab::hdf5
