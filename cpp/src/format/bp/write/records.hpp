// One writer's two records of a BP5 step.
#pragma once

#include "format/bp/write/ffs_writer.hpp"
#include "format/bp/write/step.hpp"

namespace hyperslab::bp {

/// An array's blocks as they were stored.
struct StoredArray {
    const ArrayToWrite* array;
    bool has_operator;
    bool has_statistics;
    BoxList boxes;
    /// For each block. A location counts from the start of the writer's bytes in this step.
    std::vector<std::uint64_t> locations{};
    std::vector<std::uint64_t> stored_bytes{};
    /// Two cells for each block, or nothing.
    Bytes extremes{};
};

/// Whether the cells are stored as bytes along one more axis.
bool is_folded(const DataType& type);
/// The one of BP's types that holds the cells.
DataType stored_type(const DataType& type);

struct EncodedRecord {
    ffs::DescriptorEntry descriptor;
    Bytes bytes;
};

/// It describes only these variables, so that a run with new names in each step grows evenly.
EncodedRecord variable_record(std::span<const StoredArray> arrays, const NamedValues& values,
                              std::uint64_t data_bytes);
EncodedRecord attribute_record(const NamedValues& attributes);

}  // namespace hyperslab::bp
