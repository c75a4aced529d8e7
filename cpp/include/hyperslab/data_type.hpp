#pragma once

#include <cstddef>

namespace hyperslab {

/// The type of an array's cells, as a read delivers them.
struct DataType {
    /// The letters are those of NumPy's `dtype.kind`.
    enum class Kind : char {
        boolean = 'b',
        signed_integer = 'i',
        unsigned_integer = 'u',
        real = 'f',
        complex = 'c',
        text = 'S',    ///< fixed length, padded with zero bytes
        opaque = 'V',  ///< records and all else: moved, never interpreted
    };

    Kind kind = Kind::opaque;
    std::size_t size_bytes = 1;
    /// The bytes of a number are in the other order than this machine's.
    bool swapped = false;

    bool operator==(const DataType&) const = default;
};

}  // namespace hyperslab
