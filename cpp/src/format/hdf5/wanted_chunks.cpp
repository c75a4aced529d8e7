#include "format/hdf5/wanted_chunks.hpp"

#include "system/threads.hpp"

namespace hyperslab::hdf5 {

WantedChunks::WantedChunks(const DatasetHeader& dataset, const Selection& selection)
    : dataset_(dataset), selection_(selection), ndim_(dataset.shape.size()) {
    if (dataset.layout == DatasetHeader::Layout::extensible_array) {
        while (first_axis_ + 1 < ndim_ && dataset.limit(first_axis_) != unlimited) ++first_axis_;
    }
    for (std::size_t place = 0; place < ndim_; ++place) {
        const std::optional<std::uint64_t> first = first_from(place, 0);
        ended_ = ended_ || !first;
        current_[place] = first_[place] = first.value_or(0);
    }
}

std::optional<std::uint64_t> WantedChunks::first_from(std::size_t place,
                                                      std::uint64_t number) const {
    const AxisSelection& picks = selection_.axes[axis(place)];
    const Index length = dataset_.chunk_shape[axis(place)];
    Index start = 0;
    if (__builtin_mul_overflow(number, length, &start)) return std::nullopt;
    const Index pick = picks.picks_below(start);
    if (pick == picks.count()) return std::nullopt;
    const Index coordinate = picks.coordinate(pick);
    return coordinate - start < length ? number : coordinate / length;
}

void WantedChunks::restart_after(std::size_t place) {
    std::copy(first_.begin() + place + 1, first_.begin() + ndim_, current_.begin() + place + 1);
}

void WantedChunks::raise(std::size_t place) {
    for (++place; place-- > 0;) {
        if (const auto next = first_from(place, current_[place] + 1)) {
            current_[place] = *next;
            return restart_after(place);
        }
    }
    ended_ = true;
}

void WantedChunks::seek(const Key& key) {
    if (ended_ || compare(key, current_) <= 0) return;
    for (std::size_t place = 0; place < ndim_; ++place) {
        const std::optional<std::uint64_t> number = first_from(place, key[place]);
        if (!number) return place == 0 ? void(ended_ = true) : raise(place - 1);
        current_[place] = *number;
        if (*number > key[place]) return restart_after(place);
    }
}

void WantedChunks::take(std::uint64_t offset, std::uint64_t stored_bytes,
                        std::uint64_t filter_mask) {
    const std::size_t stride = ndim_ + numbers_after_coordinates;
    found.resize(found.size() + stride);
    const std::span row = std::span(found).last(stride);
    for (std::size_t place = 0; place < ndim_; ++place) {
        const std::size_t own = axis(place);
        const std::uint64_t length = dataset_.chunk_shape[own];
        row[own] = current_[place] * length;
        if (dataset_.has_plain_edges && std::cmp_greater(row[own] + length, dataset_.shape[own])) {
            filter_mask = UINT32_MAX;
        }
    }
    std::ranges::copy(std::array{offset, stored_bytes, filter_mask}, row.data() + ndim_);
    if (found.size() / stride % 65536 == 0) poll_interrupt();
    next();
}

}  // namespace hyperslab::hdf5
