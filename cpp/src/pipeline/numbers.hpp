// The types that operators compute with, and conversions among them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "pipeline/sample.hpp"

namespace hyperslab::pipeline {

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

/// Throws std::invalid_argument for any other type.
Number number_of(const CellType& type);
Number number_of(DataType::Kind kind, std::size_t size_bytes);
CellType cell_type(Number number);
inline bool is_real(Number number) { return number >= Number::float16; }

/// Operators work through long arrays in pieces of this many cells, which fit the first-level
/// cache.
inline constexpr std::size_t chunk_cells = 1024;

/// To an integer, values are rounded (halves away from zero) and clamped, and NaN gives 0.
/// Both arrays are aligned, and do not overlap.
void convert(const void* from, Number from_type, void* to, Number to_type, std::size_t count);

/// The cells of an argument. `name` is for the message if they are not what is asked for.
std::vector<double> reals(const Sample& argument);
double one_real(const Sample& argument, std::string_view name);
Extents integers(const Sample& argument, std::string_view name);
Index one_integer(const Sample& argument, std::string_view name);

/// A single value as one cell of `type`; zeros if it is null.
Bytes to_cell(const Sample* value, const CellType& type);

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

}  // namespace hyperslab::pipeline
