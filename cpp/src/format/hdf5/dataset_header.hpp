// What a dataset's header says about its cells and their storage.
#pragma once

#include "format/catalog.hpp"
#include "format/hdf5/datatype.hpp"
#include "format/hdf5/object_header.hpp"

namespace hyperslab::hdf5 {

struct DatasetHeader {
    enum class Layout : std::uint8_t {
        contiguous,  ///< or compact, which is contiguous within the header
        external,
        virtual_cells,
        // The rest are chunked, with an index of this kind.
        btree1,
        single_chunk,
        implicit,
        fixed_array,
        extensible_array,
        btree2,
    };

    Address address = no_address;
    StoredTypePtr type;
    /// It has the null dataspace, and `shape` is that of an array without cells.
    bool is_null = false;
    Extents shape;
    StorageOptions options;
    /// False if gaps are not meant to read as `options.fill_value`.
    bool is_filled = false;

    Layout layout = Layout::contiguous;
    /// The cells, the index of the chunks, or the heap with the mappings; `no_address` if nothing
    /// was written.
    Address data = no_address;
    /// Of the mappings, in their heap.
    std::uint32_t heap_object = 0;
    /// Empty unless the dataset is chunked.
    Extents chunk_shape;
    std::uint64_t chunk_bytes = 0;
    /// Chunks that reach past the shape were stored without filters.
    bool has_plain_edges = false;
    // Of a single chunk.
    std::uint64_t stored_bytes = 0;
    std::uint32_t filter_mask = 0;

    [[nodiscard]] std::uint64_t limit(std::size_t axis) const {
        return options.limits.empty() ? shape[axis] : options.limits[axis];
    }
    /// As a table has it.
    [[nodiscard]] Bytes fill_value() const { return is_filled ? options.fill_value : Bytes(); }
};

/// None unless the header is a dataset's. Throws CorruptFileError, or UnsupportedError for what
/// only the HDF5 library reads.
std::optional<DatasetHeader> read_dataset(Metadata& metadata, Datatypes& types,
                                          const ObjectHeader& header);

}  // namespace hyperslab::hdf5
