// Where the bytes of every format come from.
#pragma once

#include <atomic>
#include <optional>

#include "io/source.hpp"

namespace hyperslab {

/// What a file system says about a file: enough to notice that it changed.
struct FileStamp {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size_bytes = 0;
    /// Differs after each change, as the time of the last one does.
    std::uint64_t version = 0;
    bool directory = false;
    bool regular = false;

    [[nodiscard]] bool same_file(const FileStamp& other) const {
        return device == other.device && inode == other.inode;
    }
    bool operator==(const FileStamp&) const = default;
};

class FileSource : public Source {
   public:
    explicit FileSource(std::string path) : path_(std::move(path)) {}

    /// Throws CorruptFileError if the file is missing.
    [[nodiscard]] virtual FileStamp stamp() const = 0;
    /// Frees what it holds, once running reads are done. Later ones may throw.
    virtual void close() const {}

    void require(std::uint64_t offset, std::uint64_t size_bytes) const final;
    [[nodiscard]] std::uint64_t size_bytes() const final;
    [[nodiscard]] const std::string& path() const final { return path_; }

   protected:
    [[noreturn]] void fail_missing() const;
    /// For a read that has met the end of the file at `present_bytes`, and not at `end`.
    [[noreturn]] void fail_short(std::uint64_t present_bytes, std::uint64_t end) const;

   private:
    std::string path_;
    mutable std::atomic<std::uint64_t> known_bytes_{0};
};

/// Thread-safe. The parts of a path are separated by slashes.
class FileSystem {
   public:
    FileSystem() = default;
    FileSystem(const FileSystem&) = delete;
    FileSystem& operator=(const FileSystem&) = delete;
    virtual ~FileSystem() = default;

    /// Does no I/O: a file that is missing fails when it is used.
    [[nodiscard]] virtual std::shared_ptr<const FileSource> open(const std::string& path) const = 0;
    /// Empty if there is no such file or folder, with the cause in errno.
    [[nodiscard]] virtual std::optional<FileStamp> stamp(const std::string& path) const = 0;
    /// Where asking takes long, stamps may be remembered until this is called.
    virtual void forget_stamps() const {}
    /// It stands for one open file, and those that this names are on the local disk.
    [[nodiscard]] virtual bool is_one_file() const { return false; }
    /// Without symbolic links.
    [[nodiscard]] virtual std::string real_path(const std::string& path) const { return path; }

    /// Throws SystemError, which calls the file `name`, if there is none.
    [[nodiscard]] FileStamp require(const std::string& path, const std::string& name) const;
};

}  // namespace hyperslab
