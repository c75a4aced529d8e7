#include "number/convert.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "geometry/copy.hpp"
#include "number/dispatch.hpp"
#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

/// A file may hold any byte where a bool belongs.
struct Flag {
    std::uint8_t byte;
};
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
        return convert_one<To>(static_cast<float>(value));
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

/// Of a real number, or of each half of a complex one, in this machine's byte order.
DataType unit_of(DataType type) {
    const bool is_complex = type.kind == DataType::Kind::complex;
    return {is_complex ? DataType::Kind::real : type.kind, type.size_bytes / (is_complex ? 2 : 1)};
}

std::optional<Number> find_number(DataType type) {
    const auto* found = std::ranges::find(number_types, unit_of(type));
    if (found == number_types.end()) return std::nullopt;
    return static_cast<Number>(found - number_types.begin());
}

}  // namespace

bool can_cast(DataType from, DataType to) {
    const bool is_long = unit_of(from) == DataType{DataType::Kind::real, sizeof(long double)};
    return (from.kind == DataType::Kind::complex) == (to.kind == DataType::Kind::complex) &&
           find_number(to) &&
           (find_number(from) || (is_long && find_number(to) >= Number::float16));
}

void cast_cells(BytesView from, DataType from_type, MutableBytesView to, DataType to_type) {
    constexpr std::size_t run_cells = 1024;
    const DataType from_unit = unit_of(from_type);
    const DataType to_unit = unit_of(to_type);
    const bool drops_fraction = from_unit.kind == DataType::Kind::real &&
                                to_unit.kind != DataType::Kind::real &&
                                to_unit.kind != DataType::Kind::boolean;
    const Number to_number = find_number(to_type).value_or(Number::float64);
    const std::optional<Number> from_number =
        drops_fraction ? std::nullopt : find_number(from_type);
    alignas(long double) std::byte given[run_cells * sizeof(long double)];
    alignas(double) std::byte made[run_cells * sizeof(double)];
    while (!from.empty()) {
        const std::size_t count = std::min(run_cells, from.size() / from_unit.size_bytes);
        const MutableBytesView in(given, count * from_unit.size_bytes);
        const MutableBytesView out(made, count * to_unit.size_bytes);
        std::ranges::copy(from.first(in.size()), given);
        if (from_type.swapped) swap_bytes(in, from_unit.size_bytes);
        if (from_number) {
            convert(given, *from_number, made, to_number, count);
        } else {
            for_each_run(from_unit, in, [&](std::span<double> values) {
                for (double& value : values) value = drops_fraction ? std::trunc(value) : value;
                convert(values.data(), Number::float64, made, to_number, count);
            });
        }
        if (to_type.swapped) swap_bytes(out, to_unit.size_bytes);
        std::ranges::copy(out, to.begin());
        from = from.subspan(in.size());
        to = to.subspan(out.size());
    }
}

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

}  // namespace hyperslab
