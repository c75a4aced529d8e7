#include "reduce/summary.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "comm/messages.hpp"
#include "number/two_sum.hpp"

namespace hyperslab {
namespace {

/// Two doubles in one register, which every 64-bit processor has.
using Pair = double __attribute__((vector_size(16)));
/// Independent sums, so that no addition waits for the one before.
constexpr std::size_t lanes = 2;
constexpr std::size_t stride = 2 * lanes;

Pair load_pair(const double* values) { return Pair{values[0], values[1]}; }

/// All but the spread.
Summary first_pass(std::span<const double> values) {
    Summary summary;
    summary.count = std::ssize(values);
    Pair sum[lanes] = {};
    Pair error[lanes] = {};
    Pair min[lanes];
    Pair max[lanes];
    std::fill_n(min, lanes, Pair{summary.min, summary.min});
    std::fill_n(max, lanes, Pair{summary.max, summary.max});
    std::size_t i = 0;
    for (; i + stride <= values.size(); i += stride) {
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            const Pair pair = load_pair(&values[i + 2 * lane]);
            add_exactly(sum[lane], error[lane], pair);
            min[lane] = min[lane] < pair ? min[lane] : pair;
            max[lane] = max[lane] > pair ? max[lane] : pair;
        }
    }
    const auto fold = [&](double part, double part_error, double low, double high) {
        add_exactly(summary.sum, summary.sum_error, part);
        summary.sum_error += part_error;
        summary.min = std::min(summary.min, low);
        summary.max = std::max(summary.max, high);
    };
    for (std::size_t lane = 0; lane < lanes; ++lane) {
        for (const int half : {0, 1}) {
            fold(sum[lane][half], error[lane][half], min[lane][half], max[lane][half]);
        }
    }
    for (; i < values.size(); ++i) fold(values[i], 0, values[i], values[i]);
    return summary;
}

double spread_around(std::span<const double> values, double centre) {
    constexpr std::size_t width = 8;
    double squares[width] = {};
    std::size_t i = 0;
    for (; i + width <= values.size(); i += width) {
        for (std::size_t lane = 0; lane < width; ++lane) {
            squares[lane] += (values[i + lane] - centre) * (values[i + lane] - centre);
        }
    }
    double spread = 0;
    for (; i < values.size(); ++i) spread += (values[i] - centre) * (values[i] - centre);
    for (const double part : squares) spread += part;
    return spread;
}

Summary summarize(std::span<double> values) {
    Summary summary = first_pass(values);
    if (std::isnan(summary.sum)) {
        const auto end =
            std::remove_if(values.begin(), values.end(), [](double x) { return std::isnan(x); });
        const Index nans = values.end() - end;
        values = {values.begin(), end};
        summary = first_pass(values);
        summary.nans = nans;
    }
    if (!values.empty())
        summary.spread = spread_around(values, static_cast<double>(summary.mean()));
    return summary;
}

template <class Integer>
void add_integers(BytesView cells, Summary& summary) {
    auto min = std::numeric_limits<Integer>::max();
    auto max = std::numeric_limits<Integer>::min();
    Wide sum = 0;
    for (std::size_t i = 0; i < cells.size() / sizeof(Integer); ++i) {
        const auto value = load_number<Integer>(cells, i);
        min = std::min(min, value);
        max = std::max(max, value);
        sum += value;
    }
    summary.exact_min = min;  // NOLINT(bugprone-signed-char-misuse): a number, not a character
    summary.exact_max = max;  // NOLINT(bugprone-signed-char-misuse)
    summary.exact_sum = sum;
    summary.sum = static_cast<double>(sum);
    summary.sum_error = static_cast<double>(sum - static_cast<Wide>(summary.sum));
}

/// Only the distances from the mean become doubles, so close values stay apart.
template <LongInteger Integer>
Summary summarize_long(BytesView cells) {
    Summary summary;
    summary.count = static_cast<Index>(cells.size() / sizeof(Integer));
    if (summary.count == 0) return summary;
    add_integers<Integer>(cells, summary);
    summary.min = static_cast<double>(summary.exact_min);
    summary.max = static_cast<double>(summary.exact_max);

    const auto centre = static_cast<Integer>(summary.exact_sum / summary.count);
    for (std::size_t i = 0; std::cmp_less(i, summary.count); ++i) {
        const auto value = load_number<Integer>(cells, i);
        const auto distance =
            static_cast<double>(static_cast<std::uint64_t>(std::max(value, centre)) -
                                static_cast<std::uint64_t>(std::min(value, centre)));
        summary.spread += distance * distance;
    }
    const auto rest = static_cast<long double>(summary.exact_sum % summary.count);
    summary.spread -= rest * rest / static_cast<long double>(summary.count);
    return summary;
}

Summary summarize_cells(const DataType& type, BytesView cells) {
    Summary summary;
    with_number_type(type, [&]<class Number>(Number) {
        if constexpr (LongInteger<Number>) {
            summary = summarize_long<Number>(cells);
        } else if (!cells.empty()) {
            for_each_run(type, cells,
                         [&](std::span<double> run) { summary.merge(summarize(run)); });
            if constexpr (std::is_integral_v<Number>) add_integers<Number>(cells, summary);
        }
    });
    return summary;
}

long double distance_of_means(const Summary& a, const Summary& b) {
    if (!a.of_integers() || !b.of_integers()) return b.mean() - a.mean();
    const auto fraction = [](const Summary& of) {
        return static_cast<long double>(of.exact_sum % of.count) /
               static_cast<long double>(of.count);
    };
    const Wide whole = b.exact_sum / b.count - a.exact_sum / a.count;
    return static_cast<long double>(whole) + (fraction(b) - fraction(a));
}

void repeat(Summary& summary, Index repeats) {
    const long double total = summary.total() * static_cast<long double>(repeats);
    summary.sum = static_cast<double>(total);
    summary.sum_error = static_cast<double>(total - summary.sum);
    summary.count *= repeats;
    summary.nans *= repeats;
    summary.spread *= static_cast<long double>(repeats);
    summary.exact_sum *= repeats;
}

}  // namespace

void Summary::merge(const Summary& other) {
    nans += other.nans;
    if (other.count == 0) return;
    if (count > 0) {
        // Chan's formula. Unlike a sum of squares, it loses nothing to a large mean.
        const long double distance = distance_of_means(*this, other);
        spread += distance * distance * count / (count + other.count) * other.count;
    }
    spread += other.spread;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
    add_exactly(sum, sum_error, other.sum);
    sum_error += other.sum_error;
    exact_min = std::min(exact_min, other.exact_min);
    exact_max = std::max(exact_max, other.exact_max);
    exact_sum += other.exact_sum;
}

Stats Summary::stats() const {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    if (count == 0) return {0, nans, nan, nan, 0, nan, nan};
    const bool constant = of_integers() ? exact_min == exact_max : min == max && std::isfinite(min);
    return {count,
            nans,
            min,
            max,
            static_cast<double>(total()),
            constant ? min : static_cast<double>(mean()),
            constant ? 0 : static_cast<double>(std::sqrt(spread / count))};
}

void Summarizer::add(std::size_t slot, const Tile& tile) {
    slots_[slot].resize(summaries_.size());
    for (std::size_t column = 0; column < summaries_.size(); ++column) {
        Summary& summary = slots_[slot][column] =
            summarize_cells(types()[column], tile.columns[column]);
        if (tile.uniform) repeat(summary, tile.box.size());
    }
}

void Summarizer::settle(std::size_t slot) {
    for (std::size_t column = 0; column < summaries_.size(); ++column) {
        summaries_[column].merge(slots_[slot][column]);
    }
}

void Summarizer::finish(const Communicator& comm) {
    merge_over_ranks(comm, std::span(summaries_), std::mem_fn(&Summary::merge));
}

}  // namespace hyperslab
