#include "format/hdf5/mapped_source.hpp"

#include "number/convert.hpp"
#include "read/read.hpp"
#include "system/buffer.hpp"

namespace hyperslab::hdf5 {
namespace {

/// The block that these cells make up has been judged already.
ReadOptions judged() {
    return {.on_gap = OnGap::fill, .on_overlap = OnOverlap::last, .threads = 1};
}

}  // namespace

MappedSource::MappedSource(TablePtr array, std::vector<Runs> axes, Box places, DataType type)
    : array_(std::move(array)), axes_(std::move(axes)), places_(std::move(places)), type_(type) {}

const std::string& MappedSource::path() const {
    static const std::string none;
    return none;
}

template <class Visit>
void MappedSource::for_each_part(Index first, Index count, const Visit& visit) const {
    const std::size_t ndim = places_.ndim();
    while (count > 0) {
        // The last axes are taken whole, the one before them in part, and of the others one place.
        Selection selection{std::vector<AxisSelection>(ndim)};
        Index cells = 1;
        Index rest = first;
        bool is_whole = true;
        for (std::size_t axis = ndim; axis-- > 0;) {
            const Index extent = places_.count[axis];
            const Index place = rest % extent;
            const Index length = is_whole ? std::min(extent - place, count / cells) : 1;
            const Index start = places_.start[axis] + place;
            selection.axes[axis] = axes_[axis].select(start, start + length);
            is_whole = is_whole && length == extent;
            cells *= length;
            rest /= extent;
        }
        visit(std::move(selection), cells);
        first += cells;
        count -= cells;
    }
}

void MappedSource::read(std::uint64_t offset, MutableBytesView out) const {
    const std::size_t cell_bytes = type_.size_bytes;
    const std::size_t stored_bytes = array_->type.size_bytes;
    const std::size_t skipped = offset % cell_bytes;
    const std::size_t cells = (skipped + out.size() + cell_bytes - 1) / cell_bytes;
    if (cells * cell_bytes != out.size()) {
        const Scratch whole(cells * cell_bytes);
        read(offset - skipped, whole.view());
        std::copy_n(whole.data() + skipped, out.size(), out.data());
        return;
    }
    const bool converts = array_->type != type_;
    const Scratch stored(converts ? cells * stored_bytes : 0);
    std::byte* next = converts ? stored.data() : out.data();
    for_each_part(
        static_cast<Index>(offset / cell_bytes), static_cast<Index>(cells),
        [&](Selection selection, Index count) {
            const auto view = ArrayView::dense(next, selection.counts(), stored_bytes);
            static_cast<void>(hyperslab::read(array_, std::move(selection), view, judged()));
            next += count * stored_bytes;
        });
    if (converts) cast_cells(stored.view(), array_->type, out, type_);
}

void MappedSource::require(std::uint64_t /*offset*/, std::uint64_t size_bytes) const {
    if (size_bytes == 0) return;
    Selection around;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        const Index first = axes_[axis].coordinate(places_.start[axis]);
        const Index last = axes_[axis].coordinate(places_.start[axis] + places_.count[axis] - 1);
        around.axes.push_back(AxisSelection::range(first, last + 1 - first));
    }
    static_cast<void>(Read(array_, std::move(around), judged()));
}

}  // namespace hyperslab::hdf5
