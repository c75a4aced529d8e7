// What a virtual dataset is made of, and the datasets that it takes cells from.
#pragma once

#include <map>

#include "format/hdf5/hyperslabs.hpp"
#include "format/hdf5/shared_file.hpp"

namespace hyperslab::hdf5 {

/// Virtual datasets within virtual datasets.
inline constexpr std::size_t max_nesting = 16;

/// The HDF5 library is no help with these: it crashes.
class VirtualCircleError : public UnsupportedError {
   public:
    using UnsupportedError::UnsupportedError;
};

struct SourceName {
    /// "." is the virtual dataset's own.
    std::string file;
    std::string dataset;
    auto operator<=>(const SourceName&) const = default;
};

/// The n-th selected cell of the source is the n-th of the target, in row-major order.
struct Mapping {
    std::shared_ptr<const SourceName> name;
    Hyperslab source;
    Hyperslab target;
};

struct VirtualSource {
    /// Why it cannot be read, if so.
    std::string lost{};
    /// Null if it is lost, or if only the HDF5 library reads it.
    TablePtr table{};
    StoredTypePtr type{};
    /// The core lacks one of its filters.
    bool needs_library = false;
    bool is_in_own_file = false;
};

/// Opens the sources of a virtual dataset when they are needed, and keeps them. Thread-safe.
class VirtualSources {
   public:
    /// `outer` are those of the virtual dataset that has this one as a source, if any. Throws
    /// VirtualCircleError if that makes a circle.
    VirtualSources(SharedFilePtr file, Address address, const std::string& name,
                   const VirtualSources* outer);

    /// Valid as long as this.
    const VirtualSource& open(const SourceName& name) const;

   private:
    using Files = std::map<std::string, SharedFilePtr>;

    [[nodiscard]] VirtualSource open_anew(const SourceName& name) const;
    /// One that `from` names. Throws CorruptFileError.
    [[nodiscard]] SharedFilePtr open_file(const SharedFile& from, const std::string& name,
                                          SharedFile::Named kind) const;

    SharedFilePtr file_;
    /// The virtual datasets on the way here, by path and address.
    std::vector<std::pair<std::string, Address>> within_;
    // Under `fork_lock`. The files are by their real path, and shared with inner datasets.
    std::shared_ptr<Files> files_;
    mutable std::map<SourceName, VirtualSource> opened_;
};

/// All have cells, and none is unlimited: such a mapping ends where its sources do, and so does the
/// dataset, whose `shape` this sets.
std::vector<Mapping> read_mappings(const SharedFile& file, const DatasetHeader& dataset,
                                   const VirtualSources& sources, Extents& shape);

}  // namespace hyperslab::hdf5
