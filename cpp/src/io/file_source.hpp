#pragma once

#include <atomic>
#include <list>
#include <optional>

#include "io/file_stamp.hpp"
#include "io/source.hpp"

namespace hyperslab {

/// A file that is opened on demand. All of them together keep to a quarter of the process's
/// descriptors, by closing the idle ones that were opened first.
///
/// It uses pread and never mmap: a mapped file that shrinks kills the process.
class FileSource final : public Source {
   public:
    explicit FileSource(std::string path) : path_(std::move(path)) {}
    ~FileSource() override { close(); }

    void read(std::uint64_t offset, MutableBytesView out) const override;
    [[nodiscard]] std::size_t read_cached(std::uint64_t offset,
                                          MutableBytesView out) const override;
    void announce(std::uint64_t offset, std::uint64_t size_bytes) const override;
    void require(std::uint64_t offset, std::uint64_t size_bytes) const override;
    [[nodiscard]] std::uint64_t size_bytes() const override;
    [[nodiscard]] const std::string& path() const override { return path_; }
    [[nodiscard]] std::uint64_t skip_threshold_bytes() const override;

    /// Later reads throw std::invalid_argument. The descriptor goes when running reads are done.
    void close() const;

   private:
    class Lease;
    using OpenList = std::list<const FileSource*>;

    static OpenList& open_files();
    static void shrink_open_files(std::size_t at_most);
    int open() const;
    /// Needs `fork_lock`. Returns the descriptor for the caller to close, or -1 if it is in use.
    int detach_if_idle() const;
    [[noreturn]] void fail_short(std::uint64_t end) const;

    std::string path_;
    mutable std::atomic<int> descriptor_{-1};
    mutable std::atomic<int> leases_{0};
    mutable std::atomic<bool> closed_{false};
    /// False once the file system has refused a read that must not wait.
    mutable std::atomic<bool> tells_cached_{true};
    mutable std::atomic<std::uint64_t> known_bytes_{0};
    mutable std::atomic<std::uint64_t> skip_threshold_bytes_{0};
    // Under `fork_lock`.
    mutable std::optional<FileStamp> first_opened_;
    mutable OpenList::iterator in_open_files_;
};

}  // namespace hyperslab
