// The inner loops of reductions along axes.
#pragma once

#include <algorithm>
#include <type_traits>

#include "number/dispatch.hpp"
#include "reduce/grouping.hpp"
#include "system/vectorised.hpp"

namespace hyperslab {

/// The type in which the loops see cells.
template <class Stored>
using Folded = std::conditional_t<std::is_same_v<Stored, Half>, float, Stored>;

template <class Use>
bool with_folded_type(const DataType& type, const Use& use) {
    return with_number_type(type, [&]<class Stored>(Stored) { use(Folded<Stored>{}); });
}

/// The simplest rule for `fold_rows`. A group's state is two numbers, which start as `identity` and
/// 0. They lie in two arrays, which vectorises better than pairs; the second only if it is
/// `paired`.
struct Counting {
    using Part = Index;
    static constexpr bool paired = false;
    static constexpr Part identity = 0;
    static void add(Part& first, Part& /*second*/, Index term) { first += term; }
    static void join(Part& first, Part& /*second*/, Part other, Part /*other_second*/) {
        first += other;
    }
};

/// Adds `term(cell)` for a stretch of cells to one group.
template <class Rule, class Term, class Part = typename Rule::Part>
void fold_stretch(Part& first, Part& second, Index cell, Index end, const Term& term) {
    // Independent states in four registers, so that no step waits for the one before.
    constexpr Index lanes = std::max<Index>(2, (Rule::paired ? 64 : 128) / sizeof(Part));
    if (end - cell >= 2 * lanes) {
        Part firsts[lanes];
        Part seconds[lanes] = {};
        std::fill_n(firsts, lanes, Rule::identity);
        for (; cell + lanes <= end; cell += lanes) {
#pragma GCC unroll 1
            for (Index lane = 0; lane < lanes; ++lane)
                Rule::add(firsts[lane], seconds[lane], term(cell + lane));
        }
#pragma GCC unroll 8
        for (Index half = lanes / 2; half > 0; half /= 2) {
            for (Index lane = 0; lane < half; ++lane) {
                Rule::join(firsts[lane], seconds[lane], firsts[half + lane], seconds[half + lane]);
            }
        }
        Rule::join(first, second, firsts[0], seconds[0]);
    }
    for (; cell < end; ++cell) Rule::add(first, second, term(cell));
}

/// Adds `term(row, i)` to state i, for each of some rows in turn.
template <class Rule, Index rows, class Term, class Part = typename Rule::Part>
void fold_alongside(Part* __restrict firsts, Part* __restrict seconds, Index count,
                    const Term& term) {
    Part unused{};
    for (Index i = 0; i < count; ++i) {
#pragma GCC unroll 4
        for (Index row = 0; row < rows; ++row) {
            Rule::add(firsts[i], Rule::paired ? seconds[i] : unused, term(row, i));
        }
    }
}

/// Adds `term(cell, group)` for each cell of `rows` to the state of its group.
template <class Rule, class Term, class Part = typename Rule::Part>
void fold_rows(const Rows& rows, typename Rule::Part* firsts, typename Rule::Part* seconds,
               const Term& given) {
    vectorised([&] {
        const Term term = given;
        const Index length = rows.length;
        const Index factor = rows.factor;
        const Index shift = rows.shift;
        // Rows of the same groups share each load and store of a state, where that is most of the
        // work.
        constexpr Index batch = std::is_floating_point_v<Part> && !Rule::paired ? 4 : 1;
        Index row = 0;
        for (auto place = rows.places.begin(); place != rows.places.end(); ++place) {
            Index group = *place;
            const auto along = [&](Index ahead, Index i) {
                return term(row + ahead * length + i, group + i);
            };
            Part* const own_seconds = Rule::paired ? seconds + group : nullptr;
            if (batch > 1 && factor == 1 && rows.places.end() - place >= batch &&
                std::count(place, place + batch, group) == batch) {
                fold_alongside<Rule, batch>(firsts + group, own_seconds, length, along);
                place += batch - 1;
                row += (batch - 1) * length;
            } else if (factor == 1) {
                fold_alongside<Rule, 1>(firsts + group, own_seconds, length, along);
            } else {
                for (Index done = 0, end = factor - shift; done < length;
                     done = end, end += factor, ++group) {
                    Part first = firsts[group];
                    Part second = Rule::paired ? seconds[group] : Part{};
                    fold_stretch<Rule>(first, second, row + done, row + std::min(end, length),
                                       [&](Index cell) { return term(cell, group); });
                    firsts[group] = first;
                    if (Rule::paired) seconds[group] = second;
                }
            }
            row += length;
        }
    });
}

}  // namespace hyperslab
