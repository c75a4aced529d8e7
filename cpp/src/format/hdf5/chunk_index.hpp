// The six kinds of index that say where a dataset's chunks are.
#pragma once

#include "format/hdf5/wanted_chunks.hpp"

namespace hyperslab::hdf5 {

/// The stored chunks that a selection touches. Reads only the parts of the index that hold them.
ChunkIndex find_chunks(Metadata& metadata, const DatasetHeader& dataset,
                       const Selection& selection);

// For each kind that needs a file of its own.
void search_fixed_array(Metadata& metadata, const DatasetHeader& dataset, WantedChunks& wanted);
void search_extensible_array(Metadata& metadata, const DatasetHeader& dataset,
                             WantedChunks& wanted);

/// Where the newer indexes say that a chunk is. Without filters, that is only an address.
struct ChunkEntry {
    ChunkEntry(Fields entry, const DatasetHeader& dataset);

    Address address;
    std::uint64_t stored_bytes;
    std::uint32_t filter_mask = 0;
};

/// Numbers the chunks of the largest shape that a dataset may have, in the order of their keys.
class ChunkNumbers {
   public:
    ChunkNumbers(const Metadata& metadata, const DatasetHeader& dataset,
                 const WantedChunks& wanted);

    /// UINT64_MAX beyond that.
    [[nodiscard]] std::uint64_t number_of(const WantedChunks::Key& key) const;
    [[nodiscard]] WantedChunks::Key key_of(std::uint64_t number) const;

   private:
    std::size_t ndim_;
    WantedChunks::Key strides_{};
};

}  // namespace hyperslab::hdf5
