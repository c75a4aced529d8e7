// Finds groups, datasets and chunks in the structures that h5py writes by default, at a small
// fraction of the HDF5 library's cost per object. It declines everything else.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/hdf5/blocks.hpp"
#include "format/hdf5/listings.hpp"
#include "format/hdf5/object_header.hpp"

namespace hyperslab::hdf5 {

/// Not thread-safe. Damage throws CorruptFileError, whose message does not name the file.
class Walker {
   public:
    /// `file` must outlive it.
    explicit Walker(const Source& file) : metadata_(Pages(file)) {}
    Walker(const Walker&) = delete;
    Walker& operator=(const Walker&) = delete;

    [[nodiscard]] const Metadata& metadata() const { return metadata_; }

    /// What a path from the root leads to: empty if nothing, and an unknown object if the walker
    /// cannot tell.
    std::optional<Object> find(std::string_view path);
    Listings::Links links(const SymbolTable& group) { return listings_.links(group); }
    DatasetHeader dataset(Address address);
    ChunkIndex chunk_index(const DatasetHeader& dataset);
    /// Reads groups and headers, nearest to the root first, until about `page_limit` pages are
    /// held. Damage is passed over: it is reported to whoever asks for the damaged object.
    void read_ahead(std::uint64_t page_limit);

   private:
    /// A group on the last path, and the name that led to it. Paths in a loop mostly start alike.
    struct Passed {
        std::string name;
        SymbolTable group;
    };

    void list_chunks(Address address, int parent_level, std::size_t ndim, ChunkIndex& index);

    Metadata metadata_;
    Listings listings_;
    std::vector<Passed> trail_;
};

}  // namespace hyperslab::hdf5
