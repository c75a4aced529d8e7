// Attribute messages, in an object's header or in dense storage.
#pragma once

#include "format/hdf5/datatype.hpp"
#include "format/hdf5/object_header.hpp"

namespace hyperslab::hdf5 {

struct StoredAttribute {
    std::string name;
    std::uint32_t creation_order = 0;
    /// Not yet converted. Without a type if only the name could be read.
    Cells cells{};
};

/// In the order of their creation if that is tracked, else of their names.
std::vector<StoredAttribute> read_attributes(Metadata& metadata, Datatypes& types,
                                             const ObjectHeader& header);
std::size_t count_attributes(Metadata& metadata, const ObjectHeader& header);
/// Throws if the value cannot be read.
std::optional<StoredAttribute> read_attribute(Metadata& metadata, Datatypes& types,
                                              const ObjectHeader& header, std::string_view name);

}  // namespace hyperslab::hdf5
