// How one mapping of a virtual dataset becomes blocks.
#pragma once

#include <unordered_map>

#include "format/hdf5/blocks.hpp"
#include "format/hdf5/mappings.hpp"

namespace hyperslab::hdf5 {

/// By mapping and first cell. The cache of decoded blocks knows a block by its source, so each
/// lookup must give the same. Under `fork_lock`.
using KeptSources = std::map<std::pair<std::uint32_t, Extents>, std::shared_ptr<const Source>>;

/// Fills a table with the blocks that a selection of a virtual dataset needs.
///
/// A stored block of a source that a mapping merely moves stays that block. One that it cuts,
/// strides or converts becomes a `MappedSource`. What is left is for the HDF5 library to read.
class MappedBlocks {
   public:
    /// All must outlive it.
    MappedBlocks(BlockTable& table, const StoredType& type, const Selection& selection,
                 KeptSources& kept)
        : table_(table), type_(type), selection_(selection), kept_(kept) {}

    /// If it `is_rough`, the target counts as the one box around it.
    void add(std::uint32_t number, const Mapping& mapping, const VirtualSource& source,
             bool is_rough);

   private:
    class Placer;

    /// Calls `visit(box)` for the boxes that make up a target.
    template <class Visit>
    void for_each_box(const Hyperslab& target, bool is_rough, const Visit& visit) const;
    void add_lost(const Hyperslab& target, bool is_rough, const std::string& why);
    void add_for_library(const Hyperslab& target, bool is_rough, const VirtualSource& source);
    void add_block(BoxView box, const BlockRecord& record);
    /// Its place in the table. `storage` is that of the file, which may change.
    std::uint32_t add_source(std::shared_ptr<const Source> source,
                             const std::shared_ptr<Storage>& storage);
    std::uint32_t add_codec(const Codec& codec);

    BlockTable& table_;
    const StoredType& type_;
    const Selection& selection_;
    KeptSources& kept_;
    std::unordered_map<const Source*, std::uint32_t> source_places_;
};

}  // namespace hyperslab::hdf5
