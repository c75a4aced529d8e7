// Converting arrays of numbers from one type to another.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab {

enum class Number : std::uint8_t {
    boolean,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    float16,
    float32,
    float64
};

/// In the order of `Number`.
inline constexpr std::array<DataType, 12> number_types{{
    {DataType::Kind::boolean, 1},
    {DataType::Kind::signed_integer, 1},
    {DataType::Kind::signed_integer, 2},
    {DataType::Kind::signed_integer, 4},
    {DataType::Kind::signed_integer, 8},
    {DataType::Kind::unsigned_integer, 1},
    {DataType::Kind::unsigned_integer, 2},
    {DataType::Kind::unsigned_integer, 4},
    {DataType::Kind::unsigned_integer, 8},
    {DataType::Kind::real, 2},
    {DataType::Kind::real, 4},
    {DataType::Kind::real, 8},
}};

/// To an integer, values are rounded (halves away from zero) and clamped, and NaN gives 0.
/// Both arrays are aligned, and do not overlap.
void convert(const void* from, Number from_type, void* to, Number to_type, std::size_t count);

/// Whether `cast_cells` does this. Complex numbers only become complex ones.
bool can_cast(DataType from, DataType to);
/// As `convert` for any alignment and byte order, except that floats lose their fraction to become
/// integers, as in HDF5 and NumPy.
void cast_cells(BytesView from, DataType from_type, MutableBytesView to, DataType to_type);

/// Calls `work` with a zero of the C++ type of `number`, which is neither boolean nor float16.
template <class Work>
auto with_native_type(Number number, const Work& work) {
    switch (number) {
        // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type
        case Number::int8:
            return work(std::int8_t{});
        case Number::int16:
            return work(std::int16_t{});
        case Number::int32:
            return work(std::int32_t{});
        case Number::int64:
            return work(std::int64_t{});
        case Number::uint8:
            return work(std::uint8_t{});
        case Number::uint16:
            return work(std::uint16_t{});
        case Number::uint32:
            return work(std::uint32_t{});
        case Number::uint64:
            return work(std::uint64_t{});
        case Number::float32:
            return work(float{});
        default:
            return work(double{});
            // NOLINTEND(bugprone-branch-clone)
    }
}

}  // namespace hyperslab
