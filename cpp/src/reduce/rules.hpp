// The arithmetic of reductions along axes. Each rule is one for `fold_rows`, which reduces a tile,
// and has a `Total` for a group over all tiles.
#pragma once

#include <cmath>
#include <limits>

#include "hyperslab/reduction.hpp"
#include "number/dispatch.hpp"
#include "number/two_sum.hpp"

namespace hyperslab {

/// Floats have room in a double. Longer reals carry what rounding takes from their sum.
template <class Number>
struct RealSum {
    using Part = std::common_type_t<Number, double>;
    static constexpr bool paired = std::is_same_v<Part, Number>;
    static constexpr Part identity = 0;
    struct Compensated {
        Part sum = 0;
        Part error = 0;
    };
    using Total = std::conditional_t<paired, Compensated, Part>;

    static void add(Part& sum, Part& error, Part term) {
        if constexpr (paired) return add_exactly(sum, error, term);
        sum += term;
    }
    static void join(Part& sum, Part& error, Part other, Part other_error) {
        add(sum, error, other);
        error += other_error;
    }
    static Total total(Part sum, Part error) {
        if constexpr (paired)
            return {sum, error};
        else
            return sum;
    }
    static Total repeated(Number cell, Index count) {
        return total(cell * static_cast<Part>(count), 0);
    }
    static void merge(Total& into, const Total& from) {
        if constexpr (paired)
            join(into.sum, into.error, from.sum, from.error);
        else
            into += from;
    }
    static Part value(const Total& total) {
        if constexpr (paired)
            return std::isfinite(total.sum) ? total.sum + total.error : total.sum;
        else
            return total;
    }
};

/// Long integers are summed as two halves, neither of which overflows in a tile.
template <class Number>
struct IntegerSum {
    using Part = Index;
    using Total = Wide;
    static constexpr bool paired = LongInteger<Number>;
    static constexpr Part identity = 0;

    static void add(Part& low, Part& high, Number term) {
        if constexpr (paired) {
            low += static_cast<Part>(term & 0xFFFFFFFF);
            high += static_cast<Part>(term >> 32);
        } else {
            low += term;
        }
    }
    static void join(Part& low, Part& high, Part other_low, Part other_high) {
        low += other_low;
        high += other_high;
    }
    static Total total(Part low, Part high) { return Wide{high} * (Wide{1} << 32) + low; }
    static Total repeated(Number cell, Index count) { return Wide{cell} * count; }
    static void merge(Total& into, const Total& from) { into += from; }
    static Wide value(const Total& total) { return total; }
};

template <class Number, bool least>
struct Extreme {
    using Part = Number;
    using Limits = std::numeric_limits<Number>;
    static constexpr bool paired = false;
    static constexpr Part identity = Limits::has_infinity
                                         ? (least ? Limits::infinity() : -Limits::infinity())
                                         : (least ? Limits::max() : Limits::min());
    struct Total {
        Number best = identity;
    };

    /// A NaN replaces all, and nothing replaces it.
    static void add(Part& best, Part& /*unused*/, Number term) {
        bool wins = least ? term < best : term > best;
        if constexpr (Limits::has_quiet_NaN) wins |= std::isnan(term);
        best = wins ? term : best;
    }
    static void join(Part& best, Part& unused, Part other, Part /*unused*/) {
        add(best, unused, other);
    }
    static Total total(Part best, Part /*unused*/) { return {best}; }
    static Total repeated(Number cell, Index /*count*/) { return {cell}; }
    static void merge(Total& into, Total from) { add(into.best, from.best, from.best); }
    static auto value(const Total& total) {
        if constexpr (Limits::is_integer)
            return Wide{total.best};
        else
            return std::common_type_t<Number, double>{total.best};
    }
};

/// Two plain sums.
struct PairSum {
    using Part = double;
    static constexpr bool paired = true;
    static constexpr Part identity = 0;
    struct Terms {
        double first;
        double second;
    };

    static void add(Part& first, Part& second, Terms terms) {
        join(first, second, terms.first, terms.second);
    }
    static void join(Part& first, Part& second, Part other_first, Part other_second) {
        first += other_first;
        second += other_second;
    }
};

/// Weighted sums of the distances from a centre near the mean, and of their squares. Unlike sums of
/// the values' own squares, they lose nothing to a large mean.
struct Moments {
    double weight = 0;
    double centre = 0;
    double distances = 0;
    double squares = 0;

    [[nodiscard]] Moments around(double other_centre) const {
        const double step = centre - other_centre;
        return {weight, other_centre, distances + step * weight,
                squares + step * (2 * distances + step * weight)};
    }
    [[nodiscard]] bool empty() const { return weight == 0 && distances == 0 && squares == 0; }
    void merge(const Moments& other) {
        if (other.empty()) return;
        const double share = other.weight / (weight + other.weight);
        // Weights of both signs can put the mean anywhere.
        const double common =
            empty() ? other.centre
                    : centre + (share >= 0 && share <= 1 ? share : 0) * (other.centre - centre);
        const Moments a = empty() ? Moments() : around(common);
        const Moments b = other.around(common);
        *this = {a.weight + b.weight, common, a.distances + b.distances, a.squares + b.squares};
    }
    [[nodiscard]] double variance() const {
        const double variance = squares / weight - (distances / weight) * (distances / weight);
        return variance < 0 && squares >= 0 && weight > 0 ? 0 : variance;
    }
};

}  // namespace hyperslab
