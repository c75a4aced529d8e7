#include "reduce/histogram.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "comm/messages.hpp"
#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t binned_cells = 2048;

std::vector<DataType> types_of(const std::vector<Binning>& axes) {
    std::vector<DataType> types(axes.size());
    std::ranges::transform(axes, types.begin(), &Binning::type);
    return types;
}

}  // namespace

BinCounter::BinCounter(std::vector<Binning> axes, bool weighted)
    : Reducer(types_of(axes), weighted), axes_(std::move(axes)), slots_(slots) {
    for (const Binning& axis : axes_) {
        if (axis.size() >= INT32_MAX / bin_count_) {
            throw std::invalid_argument("a histogram must have fewer than 2^31 bins");
        }
        bin_count_ *= axis.size();
    }
    clear(total_);
}

std::span<const Index> BinCounter::counts() const {
    return std::span(total_.counts).first(weighted() ? 0 : bin_count_);
}

std::span<const double> BinCounter::weights() const {
    return std::span(total_.weights).first(weighted() ? bin_count_ : 0);
}

void BinCounter::clear(Sums& sums) const {
    sums.counts.assign(weighted() ? 0 : bin_count_ + 1, 0);
    sums.weights.assign(weighted() ? bin_count_ + 1 : 0, 0);
}

void BinCounter::find_bins(const Tile& tile, std::size_t first,
                           std::span<std::int32_t> bins) const {
    const auto beyond = static_cast<std::int32_t>(bin_count_);
    std::ranges::fill(bins, 0);
    std::int32_t along[binned_cells];
    auto stride = beyond;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        const std::size_t cell_bytes = axes_[axis].type().size_bytes;
        axes_[axis].find(tile.columns[axis].subspan(first * cell_bytes, bins.size() * cell_bytes),
                         along);
        stride /= static_cast<std::int32_t>(axes_[axis].size());
        vectorised([&along, bins, beyond, stride] {
            for (std::size_t i = 0; i < bins.size(); ++i) {
                const bool inside = (along[i] != Binning::outside) & (bins[i] != beyond);
                bins[i] = inside ? bins[i] + along[i] * stride : beyond;
            }
        });
    }
}

void BinCounter::add_to(Sums& sums, std::span<const std::int32_t> bins,
                        const double* weights) const {
    if (weighted()) {
        for (std::size_t i = 0; i < bins.size(); ++i) sums.weights[bins[i]] += weights[i];
    } else {
        for (const std::int32_t bin : bins) ++sums.counts[bin];
    }
}

void BinCounter::add(std::size_t slot_number, const Tile& tile) {
    Slot& slot = slots_[slot_number];
    slot.bins.clear();
    slot.weights.clear();
    slot.sums.counts.clear();
    slot.sums.weights.clear();
    const Index kept = tile.uniform           ? 0
                       : tile.kept != nullptr ? tile.kept->marked()
                                              : tile.box.size();
    if (axes_.empty() && !weighted()) {
        slot.sums.counts = {kept, 0};
        return;
    }
    const std::size_t cells =
        axes_.empty() ? kept : tile.columns[0].size() / axes_[0].type().size_bytes;
    const bool as_sums = cells >= 4 * bin_count_ || (tile.uniform && cells > 0);
    if (as_sums) {
        clear(slot.sums);
    } else {
        slot.bins.resize(cells);
        if (weighted()) slot.weights.assign(tile.weights, tile.weights + cells);
    }
    std::int32_t run[binned_cells];
    for (std::size_t first = 0; first < cells; first += binned_cells) {
        const std::span bins(as_sums ? run : &slot.bins[first],
                             std::min(binned_cells, cells - first));
        find_bins(tile, first, bins);
        if (as_sums) add_to(slot.sums, bins, weighted() ? tile.weights + first : nullptr);
    }
    if (tile.uniform && cells > 0) slot.sums.counts[run[0]] = tile.box.size();
}

void BinCounter::settle(std::size_t slot_number) {
    const Slot& slot = slots_[slot_number];
    add_to(total_, slot.bins, slot.weights.data());
    const auto add_all = [](const auto& own, auto& total) {
        std::transform(own.begin(), own.end(), total.begin(), total.begin(), std::plus());
    };
    add_all(slot.sums.counts, total_.counts);
    add_all(slot.sums.weights, total_.weights);
}

void BinCounter::finish(const Communicator& comm) {
    add_up(comm, total_.counts);
    merge_over_ranks(comm, std::span(total_.weights),
                     [](double& sum, double more) { sum += more; });
}

}  // namespace hyperslab
