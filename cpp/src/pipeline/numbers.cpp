#include "pipeline/numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "hyperslab/error.hpp"
#include "pipeline/vectorised.hpp"

namespace hyperslab::pipeline {
namespace {

using Kind = DataType::Kind;

/// In the order of `Number`.
constexpr std::array<DataType, 12> number_types{{
    {Kind::boolean, 1},
    {Kind::signed_integer, 1},
    {Kind::signed_integer, 2},
    {Kind::signed_integer, 4},
    {Kind::signed_integer, 8},
    {Kind::unsigned_integer, 1},
    {Kind::unsigned_integer, 2},
    {Kind::unsigned_integer, 4},
    {Kind::unsigned_integer, 8},
    {Kind::real, 2},
    {Kind::real, 4},
    {Kind::real, 8},
}};

/// A file may hold any byte where a bool belongs.
struct Flag {
    std::uint8_t byte;
};
/// IEEE binary16, which not every supported compiler has.
struct Half {
    std::uint16_t bits;
};

/// A choice without a branch, which would keep a loop from being vectorised.
template <class Bits>
Bits choose(bool first, Bits a, Bits b) {
    const Bits mask = Bits{0} - first;
    return (a & mask) | (b & ~mask);
}

float from_half(Half half) {
    const std::uint32_t magnitude = half.bits & 0x7fffU;
    // Scaling mends the exponent's bias, and normalises subnormal values.
    const auto finite =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude << 13) * 0x1p112F);
    const std::uint32_t special = choose(magnitude >= 0x7c00U, 0x7f800000U, 0U);
    return std::bit_cast<float>(finite | special | (half.bits & 0x8000U) << 16);
}

/// Rounds to nearest, ties to even.
template <class Real>
Half to_half(Real value) {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
    constexpr int dropped = std::numeric_limits<Real>::digits - 11;
    constexpr Bits rebias = Bits{std::numeric_limits<Real>::max_exponent - 16} << 10;
    // Its last place is worth the smallest subnormal half, so adding it rounds to those.
    constexpr Real subnormal_base = static_cast<Real>(Bits{1} << dropped) * Real{0x1p-14};
    const auto bits_of = [](Real real) { return std::bit_cast<Bits>(real); };

    const Real magnitude = std::abs(value);
    const Bits bits = bits_of(magnitude);
    const Bits rounding = (Bits{1} << (dropped - 1)) - 1 + ((bits >> dropped) & 1);
    Bits half = choose(bits < bits_of(Real{0x1p-14}),
                       bits_of(magnitude + subnormal_base) - bits_of(subnormal_base),
                       ((bits + rounding) >> dropped) - rebias);
    half = choose<Bits>(bits >= bits_of(Real{65520}), 0x7c00, half);
    half = choose<Bits>(bits > bits_of(std::numeric_limits<Real>::infinity()), 0x7e00, half);
    const Bits sign = (bits_of(value) >> (8 * sizeof(Real) - 16)) & 0x8000;
    return {static_cast<std::uint16_t>(half | sign)};
}

template <class To, class Real>
To round_and_clamp(Real value) {
    using Limits = std::numeric_limits<To>;
    // Just below a half, since adding 0.5 itself would carry 0.49999997 up to 1.
    constexpr Real nearly_half = Real{0.5} - std::numeric_limits<Real>::epsilon() / 4;
    constexpr int inexact_bits = std::max(Limits::digits - std::numeric_limits<Real>::digits, 0);
    constexpr To exact_max = Limits::max() >> inexact_bits << inexact_bits;
    constexpr auto lowest = static_cast<Real>(Limits::min());
    constexpr auto highest = static_cast<Real>(exact_max);

    const Real moved = !std::isnan(value) ? value + std::copysign(nearly_half, value) : Real{0};
    const Real raised = moved > lowest ? moved : lowest;
    const auto rounded = static_cast<To>(raised < highest ? raised : highest);
    return inexact_bits > 0 && moved > highest ? Limits::max() : rounded;
}

template <class To, class From>
To convert_one(From value) {
    if constexpr (std::is_same_v<From, Flag>) {
        return convert_one<To>(static_cast<std::uint8_t>(value.byte != 0));
    } else if constexpr (std::is_same_v<From, Half>) {
        return convert_one<To>(from_half(value));
    } else if constexpr (std::is_same_v<To, Flag>) {
        return {value != 0};
    } else if constexpr (std::is_same_v<To, Half>) {
        return to_half(
            static_cast<std::conditional_t<std::is_same_v<From, double>, double, float>>(value));
    } else if constexpr (std::is_floating_point_v<To>) {
        return static_cast<To>(value);
    } else if constexpr (std::is_floating_point_v<From>) {
        return round_and_clamp<To>(value);
    } else {
        using Limits = std::numeric_limits<To>;
        if (std::cmp_less(value, Limits::min())) return Limits::min();
        return std::cmp_greater(value, Limits::max()) ? Limits::max() : static_cast<To>(value);
    }
}

template <class From, class To>
void convert_all(const From* __restrict from, To* __restrict to, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) to[i] = convert_one<To>(from[i]);
}

template <class Work>
void with_stored_type(Number number, const Work& work) {
    if (number == Number::boolean) return work(Flag{});
    if (number == Number::float16) return work(Half{});
    with_native_type(number, work);
}

void require_single(const Sample& argument, std::string_view name) {
    if (argument.cells() != 1) {
        throw std::invalid_argument(
            concat(name, " must be a single value, but has the shape ", to_string(argument.shape)));
    }
}

}  // namespace

Number number_of(const CellType& type) {
    const auto* found = std::ranges::find(number_types, type.data);
    if (found == number_types.end()) {
        throw std::invalid_argument(
            concat("this needs booleans, integers or floats of up to 64 bits, not ", type.name(),
                   "; fn.python_function takes any type"));
    }
    return static_cast<Number>(found - number_types.begin());
}

Number number_of(Kind kind, std::size_t size_bytes) { return number_of({{kind, size_bytes}, {}}); }

CellType cell_type(Number number) { return {number_types[static_cast<std::size_t>(number)], {}}; }

void convert(const void* from, Number from_type, void* to, Number to_type, std::size_t count) {
    with_stored_type(from_type, [&]<class From>(From) {
        with_stored_type(to_type, [&]<class To>(To) {
            const auto loop = [=] {
                convert_all(static_cast<const From*>(from), static_cast<To*>(to), count);
            };
            if constexpr (std::is_floating_point_v<From> || std::is_floating_point_v<To>) {
                vectorised(loop);
            } else {
                loop();
            }
        });
    });
}

std::vector<double> reals(const Sample& argument) {
    std::vector<double> values(argument.cells());
    convert(argument.data, number_of(argument.type), values.data(), Number::float64, values.size());
    return values;
}

double one_real(const Sample& argument, std::string_view name) {
    require_single(argument, name);
    double value = 0;
    convert(argument.data, number_of(argument.type), &value, Number::float64, 1);
    return value;
}

Extents integers(const Sample& argument, std::string_view name) {
    for (const double value : reals(argument)) {
        if (value != std::trunc(value)) {
            throw std::invalid_argument(concat(name, " must be whole numbers, not ", value));
        }
    }
    Extents values(argument.cells());
    convert(argument.data, number_of(argument.type), values.data(), Number::int64, values.size());
    for (Index& value : values) value = std::clamp(value, -max_extent, max_extent);
    return values;
}

Index one_integer(const Sample& argument, std::string_view name) {
    require_single(argument, name);
    return integers(argument, name).front();
}

Bytes to_cell(const Sample* value, const CellType& type) {
    Bytes cell(type.data.size_bytes);
    if (value == nullptr) return cell;
    const double real = one_real(*value, "the fill value");
    if (real == 0) return cell;
    // A complex number starts with its real part.
    const Number target = type.data.kind == Kind::complex
                              ? number_of(Kind::real, type.data.size_bytes / 2)
                              : number_of(type);
    convert(value->data, number_of(value->type), cell.data(), target, 1);
    return cell;
}

}  // namespace hyperslab::pipeline
