// Getting a dataset's metadata from its files, or from another rank.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "format/bp/metadata_file.hpp"
#include "format/format.hpp"

namespace hyperslab::bp {

struct Metadata {
    /// 3, 4 or 5.
    int version = 0;
    /// md.idx, in memory. Empty for BP3, and before a writer has finished its first step.
    MetadataFile index;
    /// md.0, or the indices and the footer of a BP3 file.
    MetadataFile records;
    /// BP5's mmd.0, in memory.
    MetadataFile descriptors;
    /// From a load: the first bytes of md.idx, which a writer changes in place.
    MetadataFile header{};

    /// Takes up what `MetadataLoader::load` gave.
    void update(Metadata later);
};

/// Loads the metadata of one dataset, and makes `storage` watch it for being replaced.
class MetadataLoader {
   public:
    /// The path is that of a BP4 or BP5 folder, or of a BP3 file.
    explicit MetadataLoader(CatalogOptions options)
        : storage_(std::move(options.storage)),
          path_(std::move(options.path)),
          threads_(options.threads) {}

    /// What `held` lacks of the metadata as it is now. Unless it is wanted `in_memory`, a large
    /// md.0 on a disk stays there. Throws CorruptFileError if a file is missing, or if the dataset
    /// is no longer the one that an earlier call loaded.
    Metadata load(const Metadata& held, bool in_memory);

   private:
    Metadata load_folder(const Metadata& held, bool in_memory);
    Metadata load_file();

    std::shared_ptr<Storage> storage_;
    std::string path_;
    int threads_;
    /// Whether the watched file, now with this stamp, still holds all that was last loaded.
    std::function<bool(const FileStamp&)> continues_;
    FileStamp stamp_;
};

/// For another process of the same program. The metadata must be in memory.
Bytes serialize(const Metadata& metadata);
Metadata deserialize(BytesView bytes);

}  // namespace hyperslab::bp
