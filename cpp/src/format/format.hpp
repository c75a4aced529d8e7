// What a format's folder tells the registry.
#pragma once

#include "format/catalog.hpp"

namespace hyperslab {

struct CatalogOptions {
    std::shared_ptr<Storage> storage;
    /// In the storage's file system, as `detect` gives it.
    std::string path;
    /// As in `ReadOptions`.
    int threads = 0;
    /// The caller knows the file to be consistent, though its writer has marked it as open.
    bool reads_unfinished = false;
};

struct Format {
    std::string_view name;
    /// Pairs of a suffix and the name that it stands for, which may add a version.
    std::vector<std::pair<std::string_view, std::string_view>> suffixes;
    /// Reads nothing yet.
    std::unique_ptr<Catalog> (*open)(const CatalogOptions&);
    /// The first bytes of its files.
    std::vector<std::string_view> signatures{};
    /// For a file that starts with no format's signature.
    bool (*recognises)(Storage&, const std::shared_ptr<const FileSource>&,
                       std::uint64_t size_bytes) = nullptr;
    bool has_steps = false;

    // For datasets of several files.
    /// The dataset that a folder or a file belongs to, if names alone show that.
    std::optional<std::string> (*locate)(const FileSystem&, const std::string& path,
                                         const FileStamp&) = nullptr;
    /// The path by which to open a file, if it need not be the real one.
    std::string (*main_path)(const FileSystem&, const std::string& path) = nullptr;
};

template <class Kind>
std::unique_ptr<Catalog> open_as(const CatalogOptions& options) {
    return std::make_unique<Kind>(options);
}

}  // namespace hyperslab
