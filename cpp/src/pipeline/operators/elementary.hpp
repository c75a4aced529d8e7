// Elementary functions without branches or calls, so that loops over them vectorise. The C
// library's vector functions are absent on some systems, and give other bits on other CPUs.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

namespace hyperslab::pipeline {

template <class Real>
struct FloatFormat : std::numeric_limits<Real> {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
    static constexpr int fraction_bits = std::numeric_limits<Real>::digits - 1;
    static constexpr Bits bias = std::numeric_limits<Real>::max_exponent - 1;
    /// From here to twice as much, the last bit stands for 1.
    static constexpr auto unit_range = static_cast<Real>(Bits{1} << fraction_bits);
    /// The first part of ln 2 is so short that its product with any exponent is exact.
    static constexpr Real ln2_high = 0x1.62ep-1;
    static constexpr auto ln2_low = static_cast<Real>(std::numbers::ln2_v<long double> - ln2_high);
};

/// The polynomial whose coefficients are every other `Series::term`, from `first` up to `end`.
template <class Series, int end, int first, class Real>
Real every_other_term(Real x) {
    constexpr auto term = static_cast<Real>(Series::term(first));
    if constexpr (first + 2 >= end) {
        return term;
    } else {
        return term + x * every_other_term<Series, end, first + 2>(x);
    }
}

/// The same with all those terms. Its two halves do not wait for each other.
template <class Series, int end, int first = 0, class Real>
Real power_series(Real x) {
    return every_other_term<Series, end, first>(x * x) +
           x * every_other_term<Series, end, first + 1>(x * x);
}

struct ExponentialSeries {
    static constexpr long double term(int i) { return i == 0 ? 1 : term(i - 1) / i; }
};
/// Of sin(x) / x, in x².
struct SineSeries {
    static constexpr long double term(int i) {
        return (i % 2 == 0 ? 1 : -1) * ExponentialSeries::term(2 * i + 1);
    }
};
/// Of log((1 + x) / (1 - x)) / x, in x².
struct LogarithmSeries {
    static constexpr long double term(int i) { return 2.0L / (2 * i + 1); }
};

template <class Real>
Real square_root(Real x) {
    return std::sqrt(x);
}

/// e^x = 2^k e^r, where r is at most half of ln 2. Ten terms give 37 bits.
template <class Real, int terms = sizeof(Real) == 4 ? 8 : 14>
Real exponential(Real x) {
    using Format = FloatFormat<Real>;
    constexpr Real rounder = Format::unit_range * Real{1.5};
    const auto nearest = [](Real value) { return value + rounder - rounder; };
    const auto two_to = [](Real whole) {
        const auto bits = std::bit_cast<typename Format::Bits>(whole + rounder);
        return std::bit_cast<Real>((bits + Format::bias) << Format::fraction_bits);
    };
    // Beyond this the result is 0 or infinite. A NaN passes.
    constexpr Real limit = (Format::max_exponent + Format::digits + 2) * std::numbers::ln2_v<Real>;
    x = std::abs(x) > limit ? std::copysign(limit, x) : x;

    const Real k = nearest(x * std::numbers::log2e_v<Real>);
    const Real r = x - k * Format::ln2_high - k * Format::ln2_low;
    const Real rest = power_series<ExponentialSeries, terms, 2>(r);
    // In two factors, since 2^k itself may be out of range.
    const Real half = nearest(k / 2);
    return (1 + (r + r * r * rest)) * two_to(half) * two_to(k - half);
}

/// log x = k ln 2 + log m, where m lies between the roots of 1/2 and 2. Seven terms give 39 bits.
template <class Real, int terms = sizeof(Real) == 4 ? 5 : 11>
Real logarithm(Real x) {
    using Format = FloatFormat<Real>;
    using Bits = typename Format::Bits;
    constexpr auto lowest = std::bit_cast<Bits>(std::numbers::sqrt2_v<Real> / 2);
    const bool subnormal = x < Format::min();
    const Bits bits = std::bit_cast<Bits>(x * (subnormal ? Format::unit_range : 1)) +
                      (std::bit_cast<Bits>(Real{1}) - lowest);
    const Real k = std::bit_cast<Real>(bits >> Format::fraction_bits |
                                       std::bit_cast<Bits>(Format::unit_range)) -
                   (Format::unit_range + Format::bias) -
                   (subnormal ? Real{Format::fraction_bits} : 0);
    const Real f = std::bit_cast<Real>(bits % (Bits{1} << Format::fraction_bits) + lowest) - 1;

    // m = (1 + s) / (1 - s). The series starts with 2s = f - sf, of which f is exact.
    const Real s = f / (2 + f);
    const Real rest = s * s * power_series<LogarithmSeries, terms, 1>(s * s);
    const Real result = k * Format::ln2_high + (f - (s * (f - rest) - k * Format::ln2_low));
    const Real special = x < 0 ? Format::quiet_NaN() : x == 0 ? -Format::infinity() : x;
    return ((x > 0) & (x < Format::infinity())) ? result : special;
}

/// Goes once around the unit circle, at an even pace, as `fraction` goes from 0 to 1.
inline std::pair<double, double> point_on_circle(double fraction) {
    // The series is short for a quarter of the angle, which is then doubled twice.
    const double quarter = (fraction - 0.5) * (std::numbers::pi / 2);
    const double sine = quarter * power_series<SineSeries, 8>(quarter * quarter);
    const double x = 1 - 2 * sine * sine;
    const double y = 2 * sine * std::sqrt(1 - sine * sine);
    return {x * x - y * y, 2 * x * y};
}

}  // namespace hyperslab::pipeline
