// The cells of samples and arguments as numbers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "number/convert.hpp"
#include "pipeline/sample.hpp"

namespace hyperslab::pipeline {

/// Throws std::invalid_argument for any other type.
Number number_of(const CellType& type);
Number number_of(DataType::Kind kind, std::size_t size_bytes);
CellType cell_type(Number number);
inline bool is_real(Number number) { return number >= Number::float16; }
inline std::size_t size_of(Number number) {
    return number_types[static_cast<std::size_t>(number)].size_bytes;
}
/// Floats outrank integers of any size, and mixed signs widen to a signed type.
Number promote(Number a, Number b);

/// Operators work through long arrays in pieces of this many cells, which fit the first-level
/// cache.
inline constexpr std::size_t chunk_cells = 1024;

/// The cells of an argument. `name` is for the message if they are not what is asked for.
std::vector<double> reals(const Sample& argument);
double one_real(const Sample& argument, std::string_view name);
Extents integers(const Sample& argument, std::string_view name);
Index one_integer(const Sample& argument, std::string_view name);

/// Throws std::invalid_argument unless the argument has one cell.
void require_single(const Sample& argument, std::string_view name);

/// A single value as one cell of `type`; zeros if it is null.
Bytes to_cell(const Sample* value, const CellType& type);

}  // namespace hyperslab::pipeline
