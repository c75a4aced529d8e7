#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hyperslab {

/// What the file system says about a file: enough to notice that it changed.
struct FileStamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size_bytes = 0;
    std::int64_t modified_ns = 0;
    bool directory = false;
    bool regular = false;

    /// Empty if there is no such file, with the cause in errno.
    static std::optional<FileStamp> of(const std::string& path);
    static std::optional<FileStamp> of(int descriptor);
    /// Throws SystemError if there is no such file.
    static FileStamp require(const std::string& path);

    [[nodiscard]] bool same_file(const FileStamp& other) const {
        return device == other.device && inode == other.inode;
    }
    bool operator==(const FileStamp&) const = default;
};

}  // namespace hyperslab
