#pragma once

#include "format/format.hpp"
#include "format/metadata_source.hpp"

namespace hyperslab {

/// The catalogue of a single file without steps. Ranks share its metadata as the answers to the
/// requests that one of them has made.
class FileCatalog : public Catalog {
   public:
    explicit FileCatalog(CatalogOptions options) : options_(std::move(options)) {}

    Bytes load(bool for_others) final;
    void refresh(BytesView loaded) final;

   protected:
    /// Reads what every use needs.
    virtual void open() = 0;
    /// Reads what other ranks are likely to want. Damage is passed over, for whoever meets it.
    virtual void read_ahead() = 0;

    [[nodiscard]] const CatalogOptions& options() const { return options_; }
    [[nodiscard]] const std::shared_ptr<Storage>& storage() const { return options_.storage; }
    /// For all that the catalogue reads itself.
    [[nodiscard]] const std::shared_ptr<MetadataSource>& metadata() const { return metadata_; }

    /// Runs `work`, and names the file in its errors.
    template <class Work>
    decltype(auto) in_file(const Work& work) const {
        storage()->check_open();
        return with_context([&] { return storage()->name(); }, work);
    }

   private:
    void open_and_watch(std::shared_ptr<Recording> recording);

    CatalogOptions options_;
    std::shared_ptr<MetadataSource> metadata_;
    bool is_open_ = false;
};

}  // namespace hyperslab
