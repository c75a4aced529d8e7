#pragma once

#include <complex>
#include <cstddef>
#include <type_traits>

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

/// The `DataType` of a C++ type. Any other type than a number is opaque, and only its size counts.
template <class Cell>
    requires std::is_trivially_copyable_v<Cell>
constexpr DataType data_type_of() {
    using enum DataType::Kind;
    if (std::is_floating_point_v<Cell>) return {real, sizeof(Cell)};
    if (std::is_integral_v<Cell>) {
        return {std::is_signed_v<Cell> ? signed_integer : unsigned_integer, sizeof(Cell)};
    }
    const bool is_complex =
        std::is_same_v<Cell, std::complex<float>> || std::is_same_v<Cell, std::complex<double>>;
    return {is_complex ? complex : opaque, sizeof(Cell)};
}

}  // namespace hyperslab
