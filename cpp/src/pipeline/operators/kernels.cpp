#include "pipeline/operators/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "pipeline/operators/elementary.hpp"
#include "system/vectorised.hpp"

namespace hyperslab::pipeline {
namespace {

/// A type in which the sums and products of T wrap around instead of overflowing.
template <class T>
using Wrapping =
    std::conditional_t<std::is_floating_point_v<T>, T,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;

template <class Function>
struct Wrapped {
    template <class T>
    T operator()(T a, T b) const {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 holds numbers, so its sign must extend
        return static_cast<T>(Function{}(static_cast<Wrapping<T>>(a), static_cast<Wrapping<T>>(b)));
    }
};

struct Negate {
    template <class T>
    T operator()(T a, T /*unused*/) const {
        return static_cast<T>(-static_cast<Wrapping<T>>(a));
    }
};

struct Absolute {
    template <class T>
    T operator()(T a, T /*unused*/) const {
        if constexpr (std::is_floating_point_v<T>) {
            return std::abs(a);
        } else {
            return std::cmp_less(a, 0) ? Negate{}(a, a) : a;
        }
    }
};

struct Invert {
    template <class T>
    T operator()(T a, T /*unused*/) const {
        return static_cast<T>(~a);
    }
};

/// Python's `divmod`: the quotient is rounded down, and the remainder has the divisor's sign.
template <class T>
std::pair<T, T> divide_down(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
        const T rest = std::fmod(a, b);
        if (b == 0) return {a / b, rest};
        const T quotient = std::round((a - rest) / b);
        if (rest != 0 && (rest < 0) != (b < 0)) return {quotient - 1, rest + b};
        return {quotient, rest};
    } else {
        if (b == 0) throw std::invalid_argument("integer division by zero");
        if (std::cmp_equal(b, -1)) return {Negate{}(a, a), 0};
        const auto rest = static_cast<T>(a % b);
        const bool below = rest != 0 && std::cmp_less(rest, 0) != std::cmp_less(b, 0);
        return {static_cast<T>(a / b - below), static_cast<T>(below ? rest + b : rest)};
    }
}

struct FloorDivide {
    template <class T>
    T operator()(T a, T b) const {
        return divide_down(a, b).first;
    }
};

struct Remainder {
    template <class T>
    T operator()(T a, T b) const {
        return divide_down(a, b).second;
    }
};

struct Power {
    template <class T>
    T operator()(T base, T exponent) const {
        if constexpr (std::is_floating_point_v<T>) {
            return exponent == 2 ? base * base : std::pow(base, exponent);
        } else {
            if (std::cmp_less(exponent, 0)) {
                throw std::invalid_argument("integers have no negative powers: use a float");
            }
            constexpr Wrapped<std::multiplies<>> times;
            T result = 1;
            for (; exponent != 0; exponent /= 2, base = times(base, base)) {
                if (exponent % 2 != 0) result = times(result, base);
            }
            return result;
        }
    }
};

/// A NaN wins, as in NumPy.
template <class Before>
struct First {
    template <class T>
    T operator()(T a, T b) const {
        if constexpr (std::is_floating_point_v<T>) {
            if (std::isnan(a)) return a;
        }
        return Before{}(a, b) ? a : b;
    }
};

template <auto function>
struct Unary {
    template <class T>
    T operator()(T a, T /*unused*/) const {
        return function(a);
    }
};

template <class T, class Function>
void apply(const void* left, const void* right, void* result, std::size_t count) {
    const auto loop = [=] {
        const auto* a = static_cast<const T*>(left);
        const auto* b = static_cast<const T*>(right);
        auto* __restrict out = static_cast<decltype(Function{}(T{}, T{}))*>(result);
        for (std::size_t i = 0; i < count; ++i) out[i] = Function{}(a[i], b[i]);
    };
    if constexpr (std::is_floating_point_v<T>) {
        vectorised(loop);
    } else {
        loop();
    }
}

/// Where `power_by_logarithm` serves. Squares are left to a product, which is exact.
bool is_plain_power(float base, float exponent) {
    return (base > 0) & std::isfinite(base * exponent) & (exponent != 2);
}

/// In doubles, which have the digits to spare that this formula loses. Returns whether all are
/// plain.
bool power_by_logarithm(const float* bases, const float* exponents, float* powers,
                        std::size_t count) {
    unsigned others = 0;
    vectorised([=, &others] {
        std::array<double, chunk_cells> logs;
        for (std::size_t i = 0; i < count; ++i)
            logs[i] = exponents[i] * logarithm<double, 7>(bases[i]);
        for (std::size_t i = 0; i < count; ++i)
            powers[i] = static_cast<float>(exponential<double, 10>(logs[i]));
        unsigned found = 0;
        for (std::size_t i = 0; i < count; ++i)
            found |= is_plain_power(bases[i], exponents[i]) ? 0U : 1U;
        others = found;
    });
    return others == 0;
}

template <class T>
void real_power(const void* left, const void* right, void* result, std::size_t count) {
    const auto* bases = static_cast<const T*>(left);
    const auto* exponents = static_cast<const T*>(right);
    auto* powers = static_cast<T*>(result);
    if (std::all_of(exponents, exponents + count, [](T exponent) { return exponent == 2; })) {
        return apply<T, Wrapped<std::multiplies<>>>(left, left, result, count);
    }
    if constexpr (std::is_same_v<T, float>) {
        if (power_by_logarithm(bases, exponents, powers, count)) return;
        for (std::size_t i = 0; i < count; ++i) {
            if (!is_plain_power(bases[i], exponents[i]))
                powers[i] = Power{}(bases[i], exponents[i]);
        }
    } else {
        std::transform(bases, bases + count, exponents, powers, Power{});
    }
}

template <class T>
Kernel kernel_for(const std::string& symbol) {
    if (symbol == "+") return apply<T, Wrapped<std::plus<>>>;
    if (symbol == "-") return apply<T, Wrapped<std::minus<>>>;
    if (symbol == "*") return apply<T, Wrapped<std::multiplies<>>>;
    if (symbol == "//") return apply<T, FloorDivide>;
    if (symbol == "%") return apply<T, Remainder>;
    if (symbol == "neg") return apply<T, Negate>;
    if (symbol == "abs") return apply<T, Absolute>;
    if (symbol == "==") return apply<T, std::equal_to<>>;
    if (symbol == "!=") return apply<T, std::not_equal_to<>>;
    if (symbol == "<") return apply<T, std::less<>>;
    if (symbol == "<=") return apply<T, std::less_equal<>>;
    if (symbol == "minimum") return apply<T, First<std::less<>>>;
    if (symbol == "maximum") return apply<T, First<std::greater<>>>;
    if constexpr (std::is_floating_point_v<T>) {
        if (symbol == "**") return real_power<T>;
        if (symbol == "/") return apply<T, std::divides<>>;
        if (symbol == "log") return apply<T, Unary<logarithm<T>>>;
        if (symbol == "exp") return apply<T, Unary<exponential<T>>>;
        if (symbol == "sqrt") return apply<T, Unary<square_root<T>>>;
    } else {
        if (symbol == "**") return apply<T, Power>;
        if (symbol == "&") return apply<T, Wrapped<std::bit_and<>>>;
        if (symbol == "|") return apply<T, Wrapped<std::bit_or<>>>;
        if (symbol == "^") return apply<T, Wrapped<std::bit_xor<>>>;
        if (symbol == "~") return apply<T, Invert>;
    }
    return nullptr;
}

}  // namespace

Kernel find_kernel(const std::string& symbol, Number type) {
    return with_native_type(type, [&]<class T>(T) { return kernel_for<T>(symbol); });
}

}  // namespace hyperslab::pipeline
