// An open HDF5 file, as its catalogue and its tables share it.
#pragma once

#include "format/hdf5/walker.hpp"
#include "format/metadata_source.hpp"

namespace hyperslab::hdf5 {

/// Thread-safe. Each call borrows a walker, so no lock is held over I/O, and none over a `fork`.
class SharedFile {
   public:
    /// Reads the superblock.
    explicit SharedFile(std::shared_ptr<MetadataSource> source);

    [[nodiscard]] const Superblock& superblock() const { return superblock_; }
    [[nodiscard]] const MetadataSource& source() const { return *source_; }
    [[nodiscard]] const std::shared_ptr<Storage>& storage() const { return source_->storage(); }

    /// Returns `work(walker)`, and names the file in its errors. It may be run again.
    template <class Work>
    auto walk(const Work& work) const {
        storage()->check_open();
        return with_context([&] { return storage()->name(); },
                            [&] {
                                for (int attempt = 1;; ++attempt) {
                                    try {
                                        const Loan loan(*this);
                                        return work(*loan.walker);
                                    } catch (const CorruptFileError&) {
                                        if (!may_try_again(attempt)) throw;
                                    }
                                }
                            });
    }
    /// Frees what the walkers hold.
    void forget() const;

    enum class Named : std::uint8_t { virtual_source, link_target, external_storage };
    /// Where a file is that this one names, searched as HDF5 does. None if it is missing.
    [[nodiscard]] std::optional<std::string> locate(const std::string& name, Named kind) const;

   private:
    struct Loan {
        explicit Loan(const SharedFile& file);
        Loan(const Loan&) = delete;
        Loan& operator=(const Loan&) = delete;
        ~Loan();

        const SharedFile& file;
        std::unique_ptr<Walker> walker;
    };
    /// Beside a SWMR writer, a structure may be met half written.
    [[nodiscard]] bool may_try_again(int attempt) const;

    std::shared_ptr<MetadataSource> source_;
    Superblock superblock_;
    /// Under `fork_lock`.
    mutable std::vector<std::unique_ptr<Walker>> idle_;
};

using SharedFilePtr = std::shared_ptr<const SharedFile>;

}  // namespace hyperslab::hdf5
