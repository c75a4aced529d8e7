#include "format/bp/element_type.hpp"

#include <algorithm>
#include <array>

#include "format/bp/limits.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab::bp {
namespace {

using enum DataType::Kind;

constexpr std::uint64_t long_double_code = 11;
constexpr std::uint64_t string_code = 14;

/// By BP5 code, from 1. A char is an int8.
constexpr std::array<DataType, 15> types{{{signed_integer, 1},
                                          {signed_integer, 2},
                                          {signed_integer, 4},
                                          {signed_integer, 8},
                                          {unsigned_integer, 1},
                                          {unsigned_integer, 2},
                                          {unsigned_integer, 4},
                                          {unsigned_integer, 8},
                                          {real, 4},
                                          {real, 8},
                                          {real, 16},
                                          {complex, 8},
                                          {complex, 16},
                                          string_type,
                                          {signed_integer, 1}}};
constexpr std::array<std::uint8_t, types.size()> bp4_codes{0, 1, 2, 4,  50, 51, 52, 54,
                                                           5, 6, 7, 10, 11, 9,  55};

std::uint64_t to_bp5_code(std::uint8_t code) {
    if (code == bp4_string_array_code) return string_code;
    const auto* found = std::ranges::find(bp4_codes, code);
    if (found == bp4_codes.end()) throw CorruptFileError(concat("unknown type code ", code));
    return static_cast<std::uint64_t>(found - bp4_codes.begin()) + 1;
}

}  // namespace

DataType real_type(std::size_t size_bytes, std::endian order) {
    const bool readable = size_bytes == 4 || size_bytes == 8 ||
                          (size_bytes == sizeof(long double) && order == std::endian::native);
    return {readable ? real : opaque, size_bytes};
}

DataType bp4_type(std::uint8_t code, std::endian order) {
    return bp5_type(to_bp5_code(code), order);
}

DataType bp5_type(std::uint64_t code, std::endian order) {
    if (code == 0 || code > types.size()) {
        throw CorruptFileError(concat("unknown type code ", code));
    }
    const DataType type = types[code - 1];
    return type.kind == real ? real_type(type.size_bytes, order) : type;
}

DataType bp5_type(std::uint64_t code, std::uint64_t size_bytes, std::endian order) {
    if (size_bytes > 0 && size_bytes <= max_element_bytes) {
        if (code == bp5_struct_code) return {opaque, size_bytes};
        if (code == long_double_code) return real_type(size_bytes, order);
        const DataType type = bp5_type(code, order);
        if (type == string_type || type.size_bytes == size_bytes) return type;
    }
    throw CorruptFileError(concat("type code ", code, " cannot have ", size_bytes, " bytes"));
}

std::uint64_t bp5_code(const DataType& type) {
    if (type.kind == text) return string_code;
    const auto* found = std::ranges::find(types, type);
    if (found == types.end()) throw UnsupportedError("BP has no such type of number");
    return static_cast<std::uint64_t>(found - types.begin()) + 1;
}

bool bp4_has_extremes(std::uint8_t code) { return bp5_has_extremes(to_bp5_code(code)); }

bool bp5_has_extremes(std::uint64_t code) { return code <= long_double_code; }

std::size_t swap_unit_bytes(const DataType& type, std::endian order) {
    if (order == std::endian::native || type.kind == text || type.kind == opaque) return 0;
    if (type.kind == complex) return type.size_bytes / 2;
    return type.size_bytes > 1 ? type.size_bytes : 0;
}

void to_native_order(MutableBytesView cells, const DataType& type, std::endian order) {
    const std::size_t unit = swap_unit_bytes(type, order);
    if (unit == 0) return;
    for (std::size_t at = 0; at + unit <= cells.size(); at += unit) {
        std::ranges::reverse(cells.subspan(at, unit));
    }
}

}  // namespace hyperslab::bp
