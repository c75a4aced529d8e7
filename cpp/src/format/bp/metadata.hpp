// Getting a dataset's metadata from its files, or from another rank.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "format/bp/metadata_file.hpp"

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
};

enum class Residence : std::uint8_t {
    /// All of it is in memory, so it can be serialised.
    memory,
    /// A large md.0 stays on disk, and only the parts that are used are read.
    automatic,
};

/// Loads the metadata of one dataset, and makes `storage` watch it for being replaced.
class MetadataLoader {
   public:
    /// `path` is absolute: a BP4 or BP5 folder, or a BP3 file. `threads` is as in `ReadOptions`.
    MetadataLoader(std::shared_ptr<Storage> storage, std::string path, Residence residence,
                   int threads = 0);

    /// The metadata as it is now. Throws CorruptFileError if a file is missing, or if the dataset
    /// is no longer the one that an earlier call loaded.
    Metadata load();

   private:
    Metadata load_folder();
    Metadata load_file();

    std::shared_ptr<Storage> storage_;
    std::string path_;
    Residence residence_;
    int threads_;
    /// Whether the watched file, now with this stamp, still holds all that was last loaded.
    std::function<bool(const FileStamp&)> continues_;
    FileStamp stamp_;
};

/// For another process of the same program. The metadata must be in memory.
Bytes serialize(const Metadata& metadata);
Metadata deserialize(BytesView bytes);

}  // namespace hyperslab::bp
