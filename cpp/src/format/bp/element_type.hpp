// The type codes of the BP formats.
#pragma once

#include <bit>
#include <cstdint>
#include <string>

#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab::bp {

/// A string, whose length belongs to each value.
inline constexpr DataType string_type{DataType::Kind::text, 1};

inline constexpr std::uint8_t bp4_string_array_code = 12;
inline constexpr std::uint64_t bp5_struct_code = 16;

/// A floating-point number of this size. A long double that is not laid out like this machine's
/// is opaque, since it would be read as another number.
DataType real_type(std::size_t size_bytes, std::endian order);

/// Both throw CorruptFileError for an unknown code. BP4's codes are BP3's too.
DataType bp4_type(std::uint8_t code, std::endian order);
/// `size_bytes` counts for long doubles and structs, and is checked for the other numbers.
DataType bp5_type(std::uint64_t code, std::uint64_t size_bytes, std::endian order);
/// The same where the file gives no size.
DataType bp5_type(std::uint64_t code, std::endian order);

/// Throws UnsupportedError for a type that BP lacks. All text is a string.
std::uint64_t bp5_code(const DataType& type);

/// Whether the recorded minimum and maximum of data with this code mean anything.
bool bp4_has_extremes(std::uint8_t code);
bool bp5_has_extremes(std::uint64_t code);

/// The length of the runs of bytes to reverse for this machine; 0 if there are none.
std::size_t swap_unit_bytes(const DataType& type, std::endian order);
void to_native_order(MutableBytesView cells, const DataType& type, std::endian order);

}  // namespace hyperslab::bp
