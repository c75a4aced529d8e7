// A file's bytes as a catalogue reads them, and as ranks pass them on.
#pragma once

#include <map>

#include "io/storage.hpp"

namespace hyperslab {

/// The answers to the requests that one rank has made, so that the others need not make them.
class Recording {
   public:
    /// It records, and is for one thread, until `finish`.
    Recording() = default;
    /// Thread-safe.
    explicit Recording(BytesView finished);

    /// The known answer to a request, or null.
    [[nodiscard]] const Bytes* find(const std::string& request) const;
    [[nodiscard]] bool records() const { return records_; }
    void add(const std::string& request, BytesView answer);
    /// Returns what it has, and then has nothing.
    Bytes finish();

   private:
    bool records_ = true;
    std::map<std::string, Bytes> answers_;
};

/// Its size is that at opening. Thread-safe.
class MetadataSource final : public Source {
   public:
    /// `recording` may be null.
    MetadataSource(std::shared_ptr<Storage> storage, const std::string& path,
                   std::uint64_t size_bytes, std::shared_ptr<Recording> recording);

    void read(std::uint64_t offset, MutableBytesView out) const override;
    void require(std::uint64_t offset, std::uint64_t size_bytes) const override {
        file_->require(offset, size_bytes);
    }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }
    [[nodiscard]] const std::string& path() const override { return file_->path(); }

    [[nodiscard]] const std::shared_ptr<Storage>& storage() const { return storage_; }
    /// The same bytes, for tables.
    [[nodiscard]] const std::shared_ptr<const FileSource>& file() const { return file_; }
    [[nodiscard]] const std::shared_ptr<Recording>& recording() const { return recording_; }
    /// For a file whose writer has added to it.
    void look_again();

    // About the files that this one names.
    [[nodiscard]] std::optional<FileStamp> stamp_of(const std::string& other) const;
    [[nodiscard]] std::string real_path(const std::string& other) const;

   private:
    /// `ask()` gives the answer unless the recording has it.
    template <class Ask>
    Bytes recorded(const std::string& request, const Ask& ask) const;

    std::shared_ptr<Storage> storage_;
    std::shared_ptr<const FileSource> file_;
    std::shared_ptr<Recording> recording_;
    std::atomic<std::uint64_t> size_bytes_;
    std::atomic<bool> has_grown_{false};
};

}  // namespace hyperslab
