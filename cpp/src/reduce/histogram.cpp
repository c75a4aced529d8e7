#include "reduce/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "comm/messages.hpp"

namespace hyperslab {
namespace {

/// `value_at(i)` gives each of `count` values.
template <class Edge, class Values>
void count_run(std::size_t count, const Values& value_at, std::span<const Edge> edges,
               Index* counts) {
    const Edge lowest = edges.front();
    const Edge highest = edges.back();
    const Index last_bin = std::ssize(edges) - 2;
    const auto last_place = static_cast<double>(last_bin);
    const auto origin = static_cast<double>(lowest);
    const double bins_per_unit = (last_place + 1) / (static_cast<double>(highest) - origin);
    for (std::size_t i = 0; i < count; ++i) {
        const auto number = value_at(i);
        const Edge value = number;
        if (!(value >= lowest && value <= highest)) continue;
        // Right at once for even bins, unless rounding interferes. The edges have the last word.
        const double place = (static_cast<double>(number) - origin) * bins_per_unit;
        auto bin = static_cast<Index>(place < last_place ? place : last_place);
        if (value < edges[bin] || value >= edges[bin + 1]) {
            bin = std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1;
        }
        ++counts[bin];
    }
}

/// The least integer of each bin, and then the greatest of the last.
std::vector<Wide> to_whole_edges(const std::vector<long double>& edges) {
    const auto whole = [](long double edge) {
        return static_cast<Wide>(std::clamp(edge, -0x1p65L, 0x1p65L));
    };
    std::vector<Wide> result;
    result.reserve(edges.size());
    for (const long double edge : edges) result.push_back(whole(std::ceil(edge)));
    result.back() = whole(std::floor(edges.back()));
    return result;
}

}  // namespace

BinCounter::BinCounter(const DataType& type, const std::vector<long double>& edges)
    : Reducer(type), edges_(edges.begin(), edges.end()) {
    const auto out_of_order = [](double a, double b) { return !(a <= b); };
    if (edges_.size() < 2 || std::ranges::adjacent_find(edges_, out_of_order) != edges_.end()) {
        throw std::invalid_argument("a histogram needs two or more edges, in rising order");
    }
    whole_edges_ = to_whole_edges(edges);
    counts_.resize(edges_.size() - 1);
}

void BinCounter::add_native(std::size_t /*slot*/, BytesView cells, Index repeats) {
    std::vector<Index> counts(counts_.size());
    with_number_type(type(), [&]<class Number>(Number) {
        if constexpr (LongInteger<Number>) {
            const auto value_at = [&](std::size_t i) { return load_number<Number>(cells, i); };
            count_run<Wide>(cells.size() / sizeof(Number), value_at, whole_edges_, counts.data());
        } else {
            for_each_run(type(), cells, [&](std::span<double> run) {
                const auto value_at = [run](std::size_t i) { return run[i]; };
                count_run<double>(run.size(), value_at, edges_, counts.data());
            });
        }
    });
    const std::scoped_lock lock(counts_mutex_);
    for (std::size_t bin = 0; bin < counts.size(); ++bin) counts_[bin] += counts[bin] * repeats;
}

void BinCounter::combine(const Communicator& comm) { add_up(comm, counts_); }

}  // namespace hyperslab
