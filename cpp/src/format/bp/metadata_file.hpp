// The bytes of one metadata file, in memory or still on disk.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "hyperslab/error.hpp"
#include "io/storage.hpp"
#include "system/buffer.hpp"

namespace hyperslab::bp {

/// A metadata file ends too early. Beside a running writer, the rest may still arrive.
class CutShortError : public CorruptFileError {
   public:
    using CorruptFileError::CorruptFileError;
};

/// An open file of a dataset. Thread-safe.
class MetadataSource {
   public:
    /// Its reads are added to `counted`, which may be null. Throws CorruptFileError if the file is
    /// missing, and SystemError if it cannot be opened.
    MetadataSource(const FileSystem& files, const std::string& path,
                   std::shared_ptr<Storage> counted = nullptr)
        : file_(files.open(path)), counted_(std::move(counted)), stamp_(file_->stamp()) {}

    /// As of opening.
    [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
    /// The same open file, with its stamp as it is now.
    [[nodiscard]] MetadataSource restamped() const {
        MetadataSource now = *this;
        now.stamp_ = file_->stamp();
        return now;
    }
    [[nodiscard]] int concurrency() const { return file_->limits().concurrency; }
    /// A large read is shared among `threads` (0 for the default).
    [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t size_bytes,
                              int threads = 1) const;

   private:
    std::shared_ptr<const FileSource> file_;
    std::shared_ptr<Storage> counted_;
    FileStamp stamp_;
};

/// Copies share their bytes.
class MetadataFile {
   public:
    MetadataFile() = default;
    /// In memory: the file from offset `first` to its end.
    explicit MetadataFile(Buffer bytes, std::uint64_t first = 0);
    /// Read as needed.
    explicit MetadataFile(std::shared_ptr<const MetadataSource> file);

    /// The size of the whole file.
    [[nodiscard]] std::uint64_t end() const { return end_; }
    [[nodiscard]] std::uint64_t first() const { return first_; }
    [[nodiscard]] bool in_memory() const { return disk_ == nullptr; }
    /// Empty unless `in_memory`.
    [[nodiscard]] BytesView bytes() const {
        return bytes_ ? bytes_->view().first(end_ - first_) : BytesView{};
    }
    /// Takes in the bytes of `later`, which must not start past the end. Copies may see that too.
    void update(const MetadataFile& later);

   private:
    friend class Excerpt;
    std::shared_ptr<Buffer> bytes_;
    std::shared_ptr<const MetadataSource> disk_;
    std::uint64_t first_ = 0;
    std::uint64_t end_ = 0;
};

/// A stretch of a metadata file, for one thread. The bytes that it hands out live as long as it.
class Excerpt {
   public:
    /// Throws CutShortError if the file ends before the stretch does. `name` is for messages.
    Excerpt(const MetadataFile& file, std::string_view name, std::uint64_t offset,
            std::uint64_t size_bytes);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// `offset` counts from the start of the stretch. Throws CorruptFileError past its end.
    BytesView bytes(std::uint64_t offset, std::uint64_t size_bytes) {
        const std::uint64_t skip = offset - held_offset_;
        if (offset < held_offset_ || skip > held_.size() || size_bytes > held_.size() - skip) {
            return fetch(offset, size_bytes);
        }
        return held_.subspan(skip, size_bytes);
    }
    BytesView all() { return bytes(0, size_); }

   private:
    BytesView fetch(std::uint64_t offset, std::uint64_t size_bytes);

    const MetadataSource* disk_;
    std::string_view name_;
    std::uint64_t offset_;
    std::uint64_t size_;
    BytesView held_;
    std::uint64_t held_offset_ = 0;
    std::vector<Buffer> pages_;
};

}  // namespace hyperslab::bp
