#pragma once

#include <atomic>
#include <list>
#include <optional>

#include "io/file_system.hpp"

namespace hyperslab {

/// A file that is opened on demand. All of them together keep to a quarter of the process's
/// descriptors, by closing the idle ones that were opened first.
///
/// It uses pread and never mmap: a mapped file that shrinks kills the process.
class LocalFile final : public FileSource {
   public:
    using FileSource::FileSource;
    ~LocalFile() override { close(); }

    void read(std::uint64_t offset, MutableBytesView out) const override;
    [[nodiscard]] std::size_t read_cached(std::uint64_t offset,
                                          MutableBytesView out) const override;
    void announce(std::uint64_t offset, std::uint64_t size_bytes) const override;
    [[nodiscard]] FileStamp stamp() const override;
    [[nodiscard]] RequestLimits limits() const override;
    /// Later reads throw std::invalid_argument.
    void close() const override;

    /// Gives up to half of the budget to another library, in place of what it had. Returns how
    /// many.
    static std::size_t lend_descriptors(std::size_t wanted);

   private:
    class Lease;
    using OpenList = std::list<const LocalFile*>;

    static OpenList& open_files();
    static void shrink_open_files(std::size_t at_most);
    int open() const;
    /// Needs `fork_lock`. Returns the descriptor for the caller to close, or -1 if it is in use.
    int detach_if_idle() const;

    mutable std::atomic<int> descriptor_{-1};
    mutable std::atomic<int> leases_{0};
    mutable std::atomic<bool> closed_{false};
    /// False once the file system has refused a read that must not wait.
    mutable std::atomic<bool> tells_cached_{true};
    mutable std::atomic<bool> is_remote_{false};
    // Under `fork_lock`.
    mutable std::optional<FileStamp> first_opened_;
    mutable OpenList::iterator in_open_files_;
};

/// What the kernel has mounted. Paths are absolute.
std::shared_ptr<const FileSystem> local_file_system();

/// For loops over many small files, where opening each as a source would cost more than its bytes.
class LocalFolder {
   public:
    explicit LocalFolder(const std::string& path);
    LocalFolder(const LocalFolder&) = delete;
    LocalFolder& operator=(const LocalFolder&) = delete;
    ~LocalFolder();

    /// As much of a file as fits into `room`. Empty after any fault, which a source would name.
    [[nodiscard]] BytesView read_start(const std::string& name, MutableBytesView room) const;

   private:
    /// Saves looking up the folder's path for each file.
    int descriptor_;
};

}  // namespace hyperslab
