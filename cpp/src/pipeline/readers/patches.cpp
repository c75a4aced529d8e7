#include "pipeline/readers/patches.hpp"

#include <algorithm>
#include <stdexcept>

namespace hyperslab::pipeline {
namespace {

Index divide_up(Index value, Index unit) { return (value + unit - 1) / unit; }

/// The last entry that starts at or before `number`, which becomes relative to it.
template <class Entry>
const Entry& enter(const std::vector<Entry>& entries, Index& number) {
    const Entry& entry = *--std::ranges::upper_bound(entries, number, {}, &Entry::first_number);
    number -= entry.first_number;
    return entry;
}

}  // namespace

Patches::Patches(Extents shape, Extents stride, bool reach_edges)
    : shape_(std::move(shape)), stride_(std::move(stride)), reach_edges_(reach_edges) {
    const auto in_range = [](Index value) { return value > 0 && value <= max_extent; };
    if (shape_.size() != stride_.size() || !std::ranges::all_of(shape_, in_range) ||
        !std::ranges::all_of(stride_, in_range)) {
        throw std::invalid_argument("a patch needs a positive extent and stride on each axis");
    }
}

Index Patches::divide(ExtentsView steps, std::size_t axis, std::vector<const Box*> blocked,
                      std::vector<Slab>& slabs) {
    if (axis == steps.size()) return blocked.empty() ? 1 : 0;
    const auto start_of = [axis](const Box* box) { return box->start[axis]; };
    const auto end_of = [axis](const Box* box) { return box->start[axis] + box->count[axis]; };
    std::ranges::sort(blocked, {}, start_of);

    Index places = 0;
    std::vector<const Box*> active;
    auto next = blocked.begin();
    for (Index step = 0, end = 0; step < steps[axis]; step = end) {
        for (; next != blocked.end() && start_of(*next) <= step; ++next) active.push_back(*next);
        std::erase_if(active, [&](const Box* box) { return end_of(box) <= step; });
        end = next != blocked.end() ? start_of(*next) : steps[axis];
        for (const Box* box : active) end = std::min(end, end_of(box));

        Slab slab{places, step, 0, {}};
        slab.places_per_step = divide(steps, axis + 1, active, slab.inner);
        places += (end - step) * slab.places_per_step;
        if (slab.places_per_step > 0) slabs.push_back(std::move(slab));
    }
    return places;
}

void Patches::add(ExtentsView extents, const std::vector<Box>& holes) {
    const std::size_t ndim = shape_.size();
    if (extents.size() != ndim) throw std::invalid_argument("a patch needs one extent per axis");
    Array array{size_, Extents(ndim), {}};
    Extents steps(ndim);
    for (std::size_t axis = 0; axis < ndim; ++axis) {
        const Index room = extents[axis] - shape_[axis];
        if (room < 0) continue;
        steps[axis] = 1 + (reach_edges_ ? divide_up(room, stride_[axis]) : room / stride_[axis]);
        array.last_start[axis] = std::min(room, (steps[axis] - 1) * stride_[axis]);
    }
    if (cell_count(steps) > max_extent - size_ - left_out_)
        throw std::overflow_error("too many patches");

    std::vector<Box> blocked = holes;
    std::vector<const Box*> pointers;
    for (Box& box : blocked) {
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            const auto steps_before = [&](Index start) {
                if (start > array.last_start[axis]) return steps[axis];
                return divide_up(std::max<Index>(start, 0), stride_[axis]);
            };
            const Index end = steps_before(box.start[axis] + box.count[axis]);
            box.start[axis] = steps_before(box.start[axis] - shape_[axis] + 1);
            box.count[axis] = end - box.start[axis];
        }
        if (box.size() > 0) pointers.push_back(&box);
    }
    const Index places = divide(steps, 0, std::move(pointers), array.slabs);
    size_ += places;
    left_out_ += cell_count(steps) - places;
    arrays_.push_back(std::move(array));
}

Patches::Place Patches::at(Index number) const {
    if (number < 0 || number >= size_) throw std::out_of_range("there is no such patch");
    const Array& array = enter(arrays_, number);
    Place place{static_cast<std::size_t>(&array - arrays_.data()), array.last_start};
    const std::vector<Slab>* slabs = &array.slabs;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
        const Slab& slab = enter(*slabs, number);
        const Index step = slab.first_step + number / slab.places_per_step;
        place.start[axis] = std::min(place.start[axis], step * stride_[axis]);
        number %= slab.places_per_step;
        slabs = &slab.inner;
    }
    return place;
}

}  // namespace hyperslab::pipeline
