// Datatype and dataspace messages.
#pragma once

#include "format/hdf5/fields.hpp"
#include "format/stored_type.hpp"

namespace hyperslab::hdf5 {

/// Objects in a file tend to share a few types, so each is parsed once. Not thread-safe.
class Datatypes {
   public:
    /// Throws CorruptFileError.
    StoredTypePtr parse(Fields message);

   private:
    std::vector<std::pair<std::string, StoredTypePtr>> known_;
};

/// Whether the same stored bytes mean the same cells.
bool is_same_type(const StoredType& a, const StoredType& b);

struct Dataspace {
    /// None for the null dataspace.
    std::optional<Extents> shape;
    /// Empty if they are the shape. They may be `unlimited`.
    std::vector<std::uint64_t> limits;
};

Dataspace parse_dataspace(Fields message);

/// Of an array, or none beyond 2^64.
std::optional<std::uint64_t> size_of(ExtentsView shape, std::uint64_t cell_bytes);

}  // namespace hyperslab::hdf5
