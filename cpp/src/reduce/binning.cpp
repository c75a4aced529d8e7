#include "reduce/binning.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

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

/// Also for a place that is NaN.
std::int32_t nearest_bin(double place, double last_bin) {
    const double below_end = place < last_bin ? place : last_bin;
    return static_cast<std::int32_t>(below_end > 0 ? below_end : 0);
}

/// For a value within the edges.
template <class Edge>
std::int32_t confirm(std::int32_t guess, Edge value, const std::vector<Edge>& edges) {
    if (edges[guess] <= value && value < edges[guess + 1]) return guess;
    return static_cast<std::int32_t>(std::upper_bound(edges.begin(), edges.end() - 1, value) -
                                     edges.begin() - 1);
}

}  // namespace

Binning::Binning(const DataType& type, const std::vector<long double>& edges)
    : type_(type), edges_(edges.begin(), edges.end()) {
    const auto out_of_order = [](double a, double b) { return !(a <= b); };
    if (edges_.size() < 2 || std::ranges::adjacent_find(edges_, out_of_order) != edges_.end()) {
        throw std::invalid_argument("a histogram needs two or more edges, in rising order");
    }
    with_number_type(type, [&]<class Number>(Number) {
        if constexpr (LongInteger<Number>) whole_edges_ = to_whole_edges(edges);
    });
    bins_per_unit_ = static_cast<double>(size()) / (edges_.back() - edges_.front());
    for (std::size_t i = 0; i < edges_.size(); ++i) {
        const double distance = std::abs(place(edges_[i]) - static_cast<double>(i));
        unevenness_ = distance < 1 ? std::max(unevenness_, distance + 0x1p-20) : 1;
    }
}

void Binning::find_reals(std::span<const double> values, std::int32_t* bins) const {
    // Places rise with values, so one that is well inside a bin needs no look at the edges. The
    // others are noted as numbers below `outside`.
    std::int32_t lowest = 0;
    vectorised([&] {
        const double low = edges_.front();
        const double high = edges_.back();
        const double scale = bins_per_unit_;
        const double margin = 0.5 - unevenness_;
        const auto last_bin = static_cast<double>(size() - 1);
        const double* const value = values.data();
        std::int32_t least = 0;
        for (std::size_t i = 0, count = values.size(); i < count; ++i) {
            const double at = (value[i] - low) * scale;
            const double guess = nearest_bin(at, last_bin);
            const double bin = std::abs(at - guess - 0.5) < margin ? guess : outside - 1 - guess;
            const bool inside = (value[i] >= low) & (value[i] <= high);
            bins[i] = static_cast<std::int32_t>(inside ? bin : outside);
            least = std::min(least, bins[i]);
        }
        lowest = least;
    });
    for (std::size_t i = 0; lowest < outside && i < values.size(); ++i) {
        if (bins[i] < outside) bins[i] = confirm(outside - 1 - bins[i], values[i], edges_);
    }
}

void Binning::find(BytesView cells, std::int32_t* bins) const {
    with_number_type(type_, [&]<class Number>(Number) {
        if constexpr (LongInteger<Number>) {
            const auto last_bin = static_cast<double>(size() - 1);
            for (std::size_t i = 0; i < cells.size() / sizeof(Number); ++i) {
                const auto number = load_number<Number>(cells, i);
                const std::int32_t guess =
                    nearest_bin(place(static_cast<double>(number)), last_bin);
                const bool inside = number >= whole_edges_.front() && number <= whole_edges_.back();
                bins[i] = inside ? confirm<Wide>(guess, number, whole_edges_) : outside;
            }
        } else if constexpr (std::is_same_v<Number, double>) {
            find_reals(numbers_in<double>(cells), bins);
        } else {
            for_each_run(type_, cells, [&](std::span<double> run) {
                find_reals(run, std::exchange(bins, bins + run.size()));
            });
        }
    });
}

}  // namespace hyperslab
