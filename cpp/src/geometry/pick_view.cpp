#include "geometry/pick_view.hpp"

#include <cstdlib>
#include <utility>

namespace hyperslab {

struct PickView::Copy {
    const std::byte* from;
    std::byte* to;
    CopyAxis axes[max_ndim];
};

PickView PickView::of_result(const Selection& selection, const ArrayView& result,
                             std::size_t cell_bytes) {
    PickView view(result.data, cell_bytes);
    for (std::size_t axis = 0; axis < selection.ndim(); ++axis) {
        view.axes_[axis] = {result.strides[axis], selection.axes[axis].positions(), 0};
    }
    return view;
}

PickView PickView::packed(std::byte* data, BoxView picks, std::size_t cell_bytes,
                          bool column_major) {
    PickView view(data, cell_bytes);
    auto stride = static_cast<Index>(cell_bytes);
    for (std::size_t i = 0; i < picks.ndim(); ++i) {
        const std::size_t axis = column_major ? i : picks.ndim() - 1 - i;
        view.axes_[axis] = {stride, nullptr, picks.lo(axis)};
        stride *= picks.count(axis);
    }
    return view;
}

PickView PickView::of_block(std::byte* data, const Selection& selection, BoxView picks,
                            ExtentsView strides, std::size_t cell_bytes) {
    PickView view(data, cell_bytes);
    for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
        const AxisSelection& picked = selection.axes[axis];
        if (const Index* coordinates = picked.coordinates()) {
            view.axes_[axis] = {strides[axis], coordinates, coordinates[picks.lo(axis)]};
        } else {
            const Index step = picks.count(axis) > 1 ? picked.step() : 1;
            view.axes_[axis] = {strides[axis] * step, nullptr, picks.lo(axis)};
        }
    }
    return view;
}

PickView::Copy PickView::pair_with(const PickView& from, BoxView picks) const {
    Copy copy;
    copy.from = from.data_;
    copy.to = data_;
    for (std::size_t axis = 0; axis < picks.ndim(); ++axis) {
        const auto enter = [first = picks.lo(axis)](const Axis& along, auto*& base) -> Stepping {
            if (along.places != nullptr) return {along.stride, along.places + first, along.origin};
            base += (first - along.origin) * along.stride;
            return {along.stride, nullptr};
        };
        copy.axes[axis] = {picks.count(axis), enter(from.axes_[axis], copy.from),
                           enter(axes_[axis], copy.to)};
        // Scattered writes cost more than scattered reads, so the loops follow the target.
        for (std::size_t i = axis;
             i > 0 && std::abs(copy.axes[i - 1].to.stride) < std::abs(copy.axes[i].to.stride);
             --i) {
            std::swap(copy.axes[i - 1], copy.axes[i]);
        }
    }
    return copy;
}

void PickView::fill(BoxView picks, const std::byte* cell) const {
    PickView repeated(const_cast<std::byte*>(cell), cell_bytes_);
    std::fill_n(repeated.axes_, picks.ndim(), Axis{0, nullptr, 0});
    copy_from(repeated, picks);
}

void PickView::copy_from(const PickView& from, BoxView picks) const {
    const Copy copy = pair_with(from, picks);
    copy_cells(copy.from, copy.to, {copy.axes, picks.ndim()}, cell_bytes_);
}

bool PickView::equals(const PickView& other, BoxView picks) const {
    const Copy copy = pair_with(other, picks);
    return equal_cells(copy.from, copy.to, {copy.axes, picks.ndim()}, cell_bytes_);
}

std::byte* PickView::run(BoxView picks, bool column_major) const {
    Index offset = 0;
    auto run_bytes = static_cast<Index>(cell_bytes_);
    for (std::size_t i = 0; i < picks.ndim(); ++i) {
        const std::size_t axis = column_major ? i : picks.ndim() - 1 - i;
        const auto [stride, places, origin] = axes_[axis];
        if (picks.count(axis) > 1 && (places != nullptr || stride != run_bytes)) return nullptr;
        offset += ((places != nullptr ? places[picks.lo(axis)] : picks.lo(axis)) - origin) * stride;
        run_bytes *= picks.count(axis);
    }
    return data_ + offset;
}

}  // namespace hyperslab
