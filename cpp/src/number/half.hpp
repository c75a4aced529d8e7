// IEEE 754's 16-bit type, which not every supported compiler has.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace hyperslab {

/// A choice without a branch, which would keep a loop from being vectorised.
template <class Bits>
Bits choose_bits(bool first, Bits a, Bits b) {
    const Bits mask = Bits{0} - first;
    return (a & mask) | (b & ~mask);
}

struct Half {
    std::uint16_t bits;

    explicit operator float() const {
        const std::uint32_t magnitude = bits & 0x7fffU;
        // Scaling mends the exponent's bias, and normalises subnormal values.
        const auto finite =
            std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude << 13) * 0x1p112F);
        const std::uint32_t special = choose_bits(magnitude >= 0x7c00U, 0x7f800000U, 0U);
        return std::bit_cast<float>(finite | special | (bits & 0x8000U) << 16);
    }
    explicit operator double() const { return static_cast<float>(*this); }
};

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
    Bits half = choose_bits(bits < bits_of(Real{0x1p-14}),
                            bits_of(magnitude + subnormal_base) - bits_of(subnormal_base),
                            ((bits + rounding) >> dropped) - rebias);
    half = choose_bits<Bits>(bits >= bits_of(Real{65520}), 0x7c00, half);
    half = choose_bits<Bits>(bits > bits_of(std::numeric_limits<Real>::infinity()), 0x7e00, half);
    const Bits sign = (bits_of(value) >> (8 * sizeof(Real) - 16)) & 0x8000;
    return {static_cast<std::uint16_t>(half | sign)};
}

}  // namespace hyperslab
