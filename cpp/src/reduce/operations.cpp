// The reducers along axes, one for each kind of arithmetic.
#include <stdexcept>

#include "comm/messages.hpp"
#include "reduce/axis_reducer.hpp"
#include "reduce/fold.hpp"
#include "reduce/rules.hpp"

namespace hyperslab {
namespace {

using Run = AxisReducer::Run;

/// Gives `out` the result of each of `count` groups.
template <class Result>
void put_each(AxisReducer::Output& out, std::size_t count, const Result& result) {
    using Value = decltype(result(0));
    constexpr std::size_t batch = 256;
    Value values[batch];
    for (std::size_t first = 0; first < count; first += batch) {
        const std::size_t size = std::min(batch, count - first);
        for (std::size_t i = 0; i < size; ++i) values[i] = result(first + i);
        out.put<Value>({values, size});
    }
}

/// Keeps the totals of a band.
template <class Total>
class Totalling : public AxisReducer {
   protected:
    explicit Totalling(AxisReduction reduction)
        : AxisReducer(std::move(reduction), sizeof(Total)) {}

    /// Merges `part(i)` for the slot's i-th group into its total.
    template <class Part, class Merge>
    void merge_rows(const Rows& rows, const Part& part, const Merge& merge) {
        vectorised([&] {
            const Index length = rows.length;
            Index first = 0;
            for (const Index place : rows.places) {
                Total* const totals = totals_.data() + place;
                for (Index i = 0; i < length; ++i) merge(totals[i], part(first + i));
                first += length;
            }
        });
    }

    std::vector<Total> totals_;

   private:
    void clear_totals(std::size_t groups) final { totals_.assign(groups, Total{}); }
};

/// Sums, means and extremes.
template <class Number, class Rule>
class Folding final : public Totalling<typename Rule::Total> {
    using Part = typename Rule::Part;
    using Total = typename Rule::Total;

   public:
    explicit Folding(AxisReduction reduction)
        : Totalling<Total>(std::move(reduction)), slots_(this->slot_count()) {}

   private:
    struct Slot {
        std::vector<Part> firsts;
        std::vector<Part> seconds;
        /// Instead of those.
        std::vector<Total> repeated;
    };

    void fold(std::size_t slot_number, std::size_t groups, const AxisReducer::Runs& runs) override {
        Slot& slot = slots_[slot_number];
        slot.repeated.clear();
        slot.firsts.assign(groups, Rule::identity);
        slot.seconds.assign(Rule::paired ? groups : 0, 0);
        runs([&](const Run& run) {
            const auto* cells = reinterpret_cast<const Number*>(run.cells);
            const Scratch memory(run.kept != nullptr ? run.count * sizeof(Number) : 0);
            if (run.kept != nullptr) {
                auto* const neutral = reinterpret_cast<Number*>(memory.data());
                vectorised([=, kept = run.kept, count = run.count] {
                    for (std::size_t i = 0; i < count; ++i) {
                        const Number cell = cells[i];
                        neutral[i] = kept[i] != 0 ? cell : static_cast<Number>(Rule::identity);
                    }
                });
                cells = neutral;
            }
            fold_rows<Rule>(run.rows, slot.firsts.data(), slot.seconds.data(),
                            [cells](Index cell, Index /*group*/) { return cells[cell]; });
        });
    }

    void repeat(std::size_t slot, const std::byte* cell, ExtentsView counts) override {
        slots_[slot].repeated.resize(counts.size());
        std::ranges::transform(counts, slots_[slot].repeated.begin(), [cell](Index count) {
            return Rule::repeated(*reinterpret_cast<const Number*>(cell), count);
        });
    }

    void merge_slot(std::size_t slot_number, const Rows& rows) override {
        const Slot& slot = slots_[slot_number];
        const auto merge = [](Total& into, const Total& from) { Rule::merge(into, from); };
        if (!slot.repeated.empty()) {
            return this->merge_rows(rows, [&](Index i) { return slot.repeated[i]; }, merge);
        }
        const auto part = [firsts = slot.firsts.data(), seconds = slot.seconds.data()](Index i) {
            return Rule::total(firsts[i], Rule::paired ? seconds[i] : Part{});
        };
        this->merge_rows(rows, part, merge);
    }

    void merge_ranks(const Communicator& comm) override {
        merge_over_ranks(comm, std::span(this->totals_), Rule::merge);
    }

    void write(std::size_t first, ExtentsView counts, AxisReducer::Output& out) const override {
        using Value = decltype(Rule::value(Total{}));
        using Real = std::conditional_t<std::is_same_v<Value, Wide>, long double, Value>;
        const auto value = [totals = &this->totals_[first]](std::size_t i) {
            return Rule::value(totals[i]);
        };
        if (this->op() == Op::mean) {
            return put_each(out, counts.size(), [&](std::size_t i) {
                return static_cast<Real>(value(i)) / static_cast<Real>(counts[i]);
            });
        }
        const Value nothing = this->op() == Op::sum || std::is_same_v<Value, Wide>
                                  ? 0
                                  : static_cast<Value>(std::numeric_limits<Real>::quiet_NaN());
        put_each(out, counts.size(),
                 [&](std::size_t i) { return counts[i] > 0 ? value(i) : nothing; });
    }

    std::vector<Slot> slots_;
};

/// The base class does all the counting.
class CellCounter final : public AxisReducer {
   public:
    explicit CellCounter(AxisReduction reduction)
        : AxisReducer(std::move(reduction), sizeof(Index)) {}

   private:
    void clear_totals(std::size_t /*groups*/) override {}
    void fold(std::size_t /*slot*/, std::size_t /*groups*/, const Runs& runs) override {
        runs([](const Run& /*run*/) {});
    }
    void repeat(std::size_t /*slot*/, const std::byte* /*cell*/, ExtentsView /*counts*/) override {}
    void merge_slot(std::size_t /*slot*/, const Rows& /*rows*/) override {}
    void merge_ranks(const Communicator& /*comm*/) override {}
    void write(std::size_t /*first*/, ExtentsView counts, Output& out) const override {
        put_each(out, counts.size(), [&](std::size_t i) { return Wide{counts[i]}; });
    }
};

/// Variances, and all that has weights. These work on doubles, which keeps the loops few.
template <class Total>
class InDoubles : public Totalling<Total> {
   protected:
    using Totalling<Total>::Totalling;

    /// Calls `use(values, weights)`. Cells that do not count are 0 in both, and `weights` is null
    /// if all are 1.
    template <class Use>
    void with_doubles(const Run& run, const Use& use) const {
        const Scratch memory(2 * run.count * sizeof(double));
        auto* const values = reinterpret_cast<double*>(memory.data());
        double* const weights = values + run.count;
        with_folded_type(this->types()[0], [&]<class Number>(Number) {
            vectorised([=, cells = reinterpret_cast<const Number*>(run.cells), count = run.count] {
                for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<double>(cells[i]);
            });
        });
        if (run.kept == nullptr) return use(values, run.weights);
        for (std::size_t i = 0; i < run.count; ++i) {
            values[i] = run.kept[i] != 0 ? values[i] : 0;
            weights[i] = run.kept[i] == 0 ? 0 : run.weights != nullptr ? run.weights[i] : 1;
        }
        use(values, weights);
    }

    [[nodiscard]] double to_double(const std::byte* cell) const {
        double value = 0;
        with_folded_type(this->types()[0], [&]<class Number>(Number) {
            value = static_cast<double>(*reinterpret_cast<const Number*>(cell));
        });
        return value;
    }
};

/// Two passes over each tile: one for the means, and one for the distances from them.
class Spreading final : public InDoubles<Moments> {
   public:
    explicit Spreading(AxisReduction reduction)
        : InDoubles(std::move(reduction)), slots_(this->slot_count()) {}

   private:
    struct Slot {
        std::vector<double> weights;
        std::vector<double> centres;
        std::vector<double> distances;
        std::vector<double> squares;
    };

    /// Adds up `terms(value, weight, group)`.
    template <class Terms>
    void pass(const Runs& runs, double* firsts, double* seconds, const Terms& terms) const {
        runs([&](const Run& run) {
            with_doubles(run, [&](const double* values, const double* weights) {
                if (weights == nullptr) {
                    return fold_rows<PairSum>(
                        run.rows, firsts, seconds,
                        [=](Index cell, Index group) { return terms(values[cell], 1.0, group); });
                }
                fold_rows<PairSum>(run.rows, firsts, seconds, [=](Index cell, Index group) {
                    return terms(values[cell], weights[cell], group);
                });
            });
        });
    }

    Slot& cleared(std::size_t slot_number, std::size_t groups) {
        Slot& slot = slots_[slot_number];
        for (auto* sums : {&slot.weights, &slot.centres, &slot.distances, &slot.squares})
            sums->assign(groups, 0);
        return slot;
    }

    void fold(std::size_t slot_number, std::size_t groups, const Runs& runs) override {
        Slot& slot = cleared(slot_number, groups);
        double* const centres = slot.centres.data();
        pass(runs, slot.weights.data(), centres, [](double value, double weight, Index /*group*/) {
            return PairSum::Terms{weight, weight * value};
        });
        for (std::size_t i = 0; i < groups; ++i) {
            const double mean = centres[i] / slot.weights[i];
            centres[i] = slot.weights[i] != 0 ? mean : 0;
        }
        pass(runs, slot.distances.data(), slot.squares.data(),
             [centres](double value, double weight, Index group) {
                 const double distance = value - centres[group];
                 return PairSum::Terms{weight * distance, weight * distance * distance};
             });
    }

    void repeat(std::size_t slot_number, const std::byte* cell, ExtentsView counts) override {
        Slot& slot = cleared(slot_number, counts.size());
        const double value = to_double(cell);
        std::ranges::transform(counts, slot.weights.begin(),
                               [](Index count) { return static_cast<double>(count); });
        std::ranges::fill(slot.centres, value);
        if (!std::isfinite(value))
            std::ranges::fill(slot.squares, std::numeric_limits<double>::quiet_NaN());
    }

    void merge_slot(std::size_t slot_number, const Rows& rows) override {
        const Slot& slot = slots_[slot_number];
        const auto part = [&](Index i) {
            return Moments{slot.weights[i], slot.centres[i], slot.distances[i], slot.squares[i]};
        };
        merge_rows(rows, part, [](Moments& into, const Moments& from) { into.merge(from); });
    }

    void merge_ranks(const Communicator& comm) override {
        merge_over_ranks(comm, std::span(totals_), std::mem_fn(&Moments::merge));
    }

    void write(std::size_t first, ExtentsView counts, Output& out) const override {
        put_each(out, counts.size(), [&](std::size_t i) {
            const double variance = totals_[first + i].variance();
            return op() == Op::std ? std::sqrt(variance) : variance;
        });
    }

    std::vector<Slot> slots_;
};

using Sum = RealSum<double>;

struct WeightedTotal {
    Sum::Total products;
    Sum::Total weights;

    static void merge(WeightedTotal& into, const WeightedTotal& from) {
        Sum::merge(into.products, from.products);
        Sum::merge(into.weights, from.weights);
    }
};

/// Weighted sums, means and counts.
class Weighing final : public InDoubles<WeightedTotal> {
   public:
    explicit Weighing(AxisReduction reduction)
        : InDoubles(std::move(reduction)), slots_(this->slot_count()) {}

   private:
    void fold(std::size_t slot, std::size_t groups, const Runs& runs) override {
        slots_[slot].assign(4 * groups, 0);
        double* const sums = slots_[slot].data();
        runs([&](const Run& run) {
            with_doubles(run, [&](const double* values, const double* weights) {
                fold_rows<Sum>(run.rows, sums, sums + groups, [=](Index cell, Index /*group*/) {
                    return values[cell] * weights[cell];
                });
                fold_rows<Sum>(run.rows, sums + 2 * groups, sums + 3 * groups,
                               [=](Index cell, Index /*group*/) { return weights[cell]; });
            });
        });
    }

    void repeat(std::size_t /*slot*/, const std::byte* /*cell*/, ExtentsView /*counts*/) override {
        throw std::invalid_argument("weighted cells cannot be repeated");
    }

    void merge_slot(std::size_t slot, const Rows& rows) override {
        const auto part = [sums = slots_[slot].data(), groups = slots_[slot].size() / 4](Index i) {
            return WeightedTotal{{sums[i], sums[groups + i]},
                                 {sums[2 * groups + i], sums[3 * groups + i]}};
        };
        merge_rows(rows, part, WeightedTotal::merge);
    }

    void merge_ranks(const Communicator& comm) override {
        merge_over_ranks(comm, std::span(totals_), WeightedTotal::merge);
    }

    void write(std::size_t first, ExtentsView counts, Output& out) const override {
        put_each(out, counts.size(), [&](std::size_t i) {
            const double sum = Sum::value(totals_[first + i].products);
            const double weight = Sum::value(totals_[first + i].weights);
            return op() == Op::count ? weight : op() == Op::mean ? sum / weight : sum;
        });
    }

    /// Four arrays, one after the other.
    std::vector<std::vector<double>> slots_;
};

template <class Number>
std::unique_ptr<AxisReducer> make_folding(AxisReduction reduction) {
    using SumRule =
        std::conditional_t<std::is_integral_v<Number>, IntegerSum<Number>, RealSum<Number>>;
    if (reduction.op == Op::min)
        return std::make_unique<Folding<Number, Extreme<Number, true>>>(std::move(reduction));
    if (reduction.op == Op::max)
        return std::make_unique<Folding<Number, Extreme<Number, false>>>(std::move(reduction));
    return std::make_unique<Folding<Number, SumRule>>(std::move(reduction));
}

}  // namespace

std::unique_ptr<AxisReducer> AxisReducer::make(AxisReduction reduction) {
    const Op op = reduction.op;
    const bool extreme = op == Op::min || op == Op::max;
    const bool whole =
        !reduction.weighted && (op == Op::count || ((extreme || op == Op::sum) &&
                                                    reduction.type.kind != DataType::Kind::real));
    if (!with_number_type(reduction.result_type, [](auto /*number*/) {}) ||
        (!whole && reduction.result_type.kind != DataType::Kind::real)) {
        throw std::invalid_argument("the result's type cannot hold the result of this reduction");
    }
    if (extreme && reduction.weighted) throw std::invalid_argument("min and max take no weights");
    if (op == Op::var || op == Op::std) return std::make_unique<Spreading>(std::move(reduction));
    if (reduction.weighted) return std::make_unique<Weighing>(std::move(reduction));
    std::unique_ptr<AxisReducer> reducer;
    if (op != Op::count) {
        with_folded_type(reduction.type,
                         [&]<class Number>(Number) { reducer = make_folding<Number>(reduction); });
    }
    // This one refuses what is no number, too.
    return reducer ? std::move(reducer) : std::make_unique<CellCounter>(std::move(reduction));
}

}  // namespace hyperslab
