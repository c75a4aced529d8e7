// Version 1 object headers of symbol-table groups and of datasets.
#pragma once

#include <cstdint>
#include <optional>

#include "codec/codec.hpp"
#include "format/hdf5/metadata.hpp"
#include "format/hdf5/symbol_table.hpp"
#include "hyperslab/box.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab::hdf5 {

inline constexpr std::uint64_t max_header_messages = std::uint64_t{1} << 20;

struct DatasetHeader {
    DataType type;
    /// Empty for integers and IEEE floats. Else the datatype message, and `type` has only a size.
    Bytes unparsed_type;
    Extents shape;
    /// Empty unless the dataset is chunked.
    Extents chunk_shape;
    /// The cells, or the index of the chunks; `no_address` if nothing was written.
    Address data = no_address;
    Codec filters;
    /// Empty unless the writer chose one.
    Bytes fill_value;
};

/// Neither a group nor a dataset if the header has anything that the walker does not know.
struct Object {
    Address address = no_address;
    bool has_attributes = false;
    std::optional<SymbolTable> group;
    std::optional<DatasetHeader> dataset;
};

/// Throws CorruptFileError. A soft link's `no_address` gives an unknown object.
Object read_object(Metadata& metadata, Address address);

}  // namespace hyperslab::hdf5
