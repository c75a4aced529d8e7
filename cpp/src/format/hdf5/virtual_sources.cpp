#include "format/hdf5/mappings.hpp"
#include "format/hdf5/tables.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab::hdf5 {

VirtualSources::VirtualSources(SharedFilePtr file, Address address, const std::string& name,
                               const VirtualSources* outer)
    : file_(std::move(file)) {
    const std::pair own(file_->source().path(), address);
    if (outer != nullptr) within_ = outer->within_;
    files_ = outer != nullptr ? outer->files_ : std::make_shared<Files>(Files{{own.first, file_}});
    if (std::ranges::count(within_, own) > 0 || within_.size() > max_nesting) {
        throw VirtualCircleError(concat(file_->storage()->name(), ": the virtual dataset ", name,
                                        " is its own source, or lies more than ", max_nesting,
                                        " virtual datasets deep"));
    }
    within_.push_back(own);
}

const VirtualSource& VirtualSources::open(const SourceName& name) const {
    std::unique_lock lock(fork_lock());
    if (const auto known = opened_.find(name); known != opened_.end()) return known->second;
    lock.unlock();
    VirtualSource source;
    try {
        source = open_anew(name);
    } catch (const CorruptFileError& error) {
        source.lost = error.what();
    } catch (const VirtualCircleError&) {
        throw;
    } catch (const UnsupportedError&) {
        source.needs_library = true;
    }
    const std::scoped_lock again(fork_lock());
    return opened_.try_emplace(name, std::move(source)).first->second;
}

SharedFilePtr VirtualSources::open_file(const SharedFile& from, const std::string& name,
                                        SharedFile::Named kind) const {
    const std::optional<std::string> found = from.locate(name, kind);
    const MetadataSource& named_by = from.source();
    const std::optional<FileStamp> stamp = found ? named_by.stamp_of(*found) : std::nullopt;
    if (!found || !stamp) {
        throw CorruptFileError(concat("its virtual source file ", name, " is missing"));
    }
    const std::string path = named_by.real_path(*found);
    {
        const std::scoped_lock lock(fork_lock());
        if (const auto known = files_->find(path); known != files_->end()) return known->second;
    }

    const std::shared_ptr<Storage> storage = Storage::beside(from.storage(), *found);
    SharedFilePtr file;
    try {
        file = std::make_shared<const SharedFile>(std::make_shared<MetadataSource>(
            storage, path, stamp->size_bytes, named_by.recording()));
    } catch (const Error& error) {
        throw CorruptFileError(concat("its virtual source is unreadable: ", error.what()));
    }
    // The stamp may be another node's, where devices have other numbers.
    storage->watch(path, *stamp,
                   [only_grows = file->superblock().open_for_swmr](const FileStamp& before,
                                                                   const FileStamp& now) {
                       return only_grows || (before.size_bytes == now.size_bytes &&
                                             before.version == now.version);
                   });
    const std::scoped_lock lock(fork_lock());
    return files_->try_emplace(path, file).first->second;
}

VirtualSource VirtualSources::open_anew(const SourceName& name) const {
    SharedFilePtr file =
        name.file == "." ? file_ : open_file(*file_, name.file, SharedFile::Named::virtual_source);
    std::string path = name.dataset;
    Found found;
    for (int links = 0; links <= max_links; ++links) {
        found = file->walk([&](Walker& walker) { return walker.find(path); });
        if (!found.external) break;
        file = open_file(*file, found.external->file, SharedFile::Named::link_target);
        path = concat(found.external->path, "/", found.external->rest);
    }
    if (!found.object || !found.object->dataset) {
        throw CorruptFileError(
            concat("its virtual source ", file->storage()->name(), " has no dataset ", path));
    }
    const DatasetHeader& dataset = *found.object->dataset;
    return {.table = make_table(file, dataset, "/" + normal_path(path), this),
            .type = dataset.type,
            .needs_library = !can_decode(codec_of(dataset)),
            .is_in_own_file = name.file == "."};
}

}  // namespace hyperslab::hdf5
