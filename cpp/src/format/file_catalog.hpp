#pragma once

#include <map>

#include "format/format.hpp"

namespace hyperslab {

/// The catalogue of a single file without steps. Ranks share its metadata as the answers to the
/// requests that one of them has made.
class FileCatalog : public Catalog {
   public:
    explicit FileCatalog(const CatalogOptions& options);

    Bytes load(bool for_others) final;
    void refresh(BytesView loaded) final;

   protected:
    /// Reads what every use needs.
    virtual void open() = 0;
    /// Reads what other ranks are likely to want. Damage is passed over, for whoever meets it.
    virtual void read_ahead() = 0;

    [[nodiscard]] const std::shared_ptr<Storage>& storage() const { return storage_; }
    /// For tables.
    [[nodiscard]] const std::shared_ptr<const FileSource>& file() const { return file_; }
    /// The same bytes, for all that the catalogue reads itself. Its size is that at opening.
    [[nodiscard]] const Source& metadata() const { return metadata_; }

    /// Runs `work`, and names the file in its errors.
    template <class Work>
    decltype(auto) in_file(const Work& work) const {
        storage_->check_open();
        return with_context([&] { return storage_->name(); }, work);
    }

   private:
    class MetadataSource final : public Source {
       public:
        explicit MetadataSource(FileCatalog& catalog) : catalog_(catalog) {}
        void read(std::uint64_t offset, MutableBytesView out) const override;
        void require(std::uint64_t offset, std::uint64_t size_bytes) const override {
            catalog_.file_->require(offset, size_bytes);
        }
        [[nodiscard]] std::uint64_t size_bytes() const override { return catalog_.size_bytes_; }
        [[nodiscard]] const std::string& path() const override { return catalog_.file_->path(); }

       private:
        FileCatalog& catalog_;
    };

    void open_and_watch();

    std::shared_ptr<Storage> storage_;
    std::shared_ptr<const FileSource> file_;
    MetadataSource metadata_{*this};
    std::uint64_t size_bytes_ = 0;
    bool is_open_ = false;
    bool records_ = false;
    /// By offset and size.
    std::map<std::pair<std::uint64_t, std::uint64_t>, Bytes> answers_;
};

}  // namespace hyperslab
