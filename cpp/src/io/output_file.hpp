#pragma once

#include <cstdint>
#include <string>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// A local file that is written by position, and made if it is missing. All throws SystemError.
class OutputFile {
   public:
    explicit OutputFile(std::string path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    [[nodiscard]] std::uint64_t size_bytes() const;
    void write(std::uint64_t offset, BytesView bytes) const;
    /// Does nothing to a file that is no longer than that.
    void cut_to(std::uint64_t end) const;
    /// Returns once all that was written is on the disk.
    void sync() const;
    /// A network file system may report only now that it could not store something.
    void close();

   private:
    std::string path_;
    int descriptor_;
};

/// Keeps other writers out of a folder, where the file system has locks.
class FolderLock {
   public:
    /// Throws SystemError, with EAGAIN if another has it.
    explicit FolderLock(const std::string& path);
    FolderLock(const FolderLock&) = delete;
    FolderLock& operator=(const FolderLock&) = delete;
    ~FolderLock();

   private:
    int descriptor_;
};

/// Does nothing if the path exists.
void make_folder(const std::string& path);

/// Returns once a file, or the names in a folder, are on the disk.
void sync_path(const std::string& path);

}  // namespace hyperslab
