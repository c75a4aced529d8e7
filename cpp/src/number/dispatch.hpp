// Cells as numbers, for the few places that look inside them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"
#include "number/half.hpp"

namespace hyperslab {

/// Holds any integer cell, and the sum of 2^63 of them.
using Wide = __int128;

/// An integer that a double may not hold.
template <class Number>
concept LongInteger = std::is_integral_v<Number> && sizeof(Number) == 8;

/// Calls `use(Number{})` with the type of the cells. Returns false if they are no real numbers.
template <class Use>
bool with_number_type(const DataType& type, const Use& use) {
    const auto by_size = [&](auto... candidates) {
        return ((sizeof candidates == type.size_bytes && (use(candidates), true)) || ...);
    };
    switch (type.kind) {
        case DataType::Kind::signed_integer:
            return by_size(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
        case DataType::Kind::boolean:
        case DataType::Kind::unsigned_integer:
            return by_size(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
        case DataType::Kind::real:
            return by_size(Half{}, 0.0F, 0.0, 0.0L);
        default:
            return false;
    }
}

template <class Number>
Number load_number(BytesView cells, std::size_t i) {
    Number number;
    std::memcpy(&number, cells.data() + i * sizeof number, sizeof number);
    return number;
}

/// The cells must be aligned.
template <class Number>
std::span<const Number> numbers_in(BytesView cells) {
    return {reinterpret_cast<const Number*>(cells.data()), cells.size() / sizeof(Number)};
}

/// Calls `use(values)` with the cells as doubles, in runs that fit the CPU's nearest cache.
template <class Use>
void for_each_run(const DataType& type, BytesView cells, const Use& use) {
    constexpr std::size_t run_cells = 2048;
    double values[run_cells];
    while (!cells.empty()) {
        const std::size_t count = std::min(run_cells, cells.size() / type.size_bytes);
        with_number_type(type, [&]<class Number>(Number) {
            for (std::size_t i = 0; i < count; ++i) {
                values[i] = static_cast<double>(load_number<Number>(cells, i));
            }
        });
        use(std::span<double>(values, count));
        cells = cells.subspan(count * type.size_bytes);
    }
}

}  // namespace hyperslab
