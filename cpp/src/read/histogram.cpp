#include "read/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "comm/messages.hpp"
#include "read/numbers.hpp"

namespace hyperslab {
namespace {

void count_run(std::span<const double> values, std::span<const double> edges, Index* counts) {
    const double lowest = edges.front();
    const double highest = edges.back();
    const Index last_bin = std::ssize(edges) - 2;
    const auto last_place = static_cast<double>(last_bin);
    const double bins_per_unit = (last_place + 1) / (highest - lowest);
    for (const double value : values) {
        if (!(value >= lowest && value <= highest)) continue;
        // Right at once for even bins, unless rounding interferes. The edges have the last word.
        const double place = (value - lowest) * bins_per_unit;
        auto bin = static_cast<Index>(place < last_place ? place : last_place);
        if (value < edges[bin] || value >= edges[bin + 1]) {
            bin = std::min(std::ranges::upper_bound(edges, value) - edges.begin() - 1, last_bin);
        }
        ++counts[bin];
    }
}

}  // namespace

BinCounter::BinCounter(const DataType& type, std::vector<double> edges)
    : Reducer(type), edges_(std::move(edges)) {
    const auto out_of_order = [](double a, double b) { return !(a <= b); };
    if (edges_.size() < 2 || std::ranges::adjacent_find(edges_, out_of_order) != edges_.end()) {
        throw std::invalid_argument("a histogram needs two or more edges, in rising order");
    }
    counts_.resize(edges_.size() - 1);
}

void BinCounter::add_native(std::size_t /*slot*/, BytesView cells, Index repeats) {
    std::vector<Index> counts(counts_.size());
    for_each_run(type(), cells,
                 [&](std::span<double> run) { count_run(run, edges_, counts.data()); });
    const std::scoped_lock lock(counts_mutex_);
    for (std::size_t bin = 0; bin < counts.size(); ++bin) counts_[bin] += counts[bin] * repeats;
}

void BinCounter::combine(const Communicator& comm) { add_up(comm, counts_); }

}  // namespace hyperslab
