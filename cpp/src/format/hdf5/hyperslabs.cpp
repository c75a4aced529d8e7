#include "format/hdf5/hyperslabs.hpp"

#include <algorithm>

#include "number/dispatch.hpp"

namespace hyperslab::hdf5 {
namespace {

Index parse_coordinate(Fields& fields, std::size_t width) {
    const std::uint64_t coordinate = fields.number(width);
    if (coordinate >= max_extent) fields.damaged("selects impossible coordinates");
    return static_cast<Index>(coordinate);
}

void parse_regular(Fields& fields, std::size_t ndim, std::size_t width, Hyperslab& slab) {
    slab.kind = Hyperslab::Kind::product;
    for (std::size_t axis = 0; axis < ndim; ++axis) {
        const Index start = parse_coordinate(fields, width);
        Index stride = parse_coordinate(fields, width);
        Wide count = fields.number_or_none(width);
        Wide length = fields.number_or_none(width);
        if (count == unlimited || length == unlimited) {
            if (slab.unlimited_axis) fields.damaged("has two unlimited axes");
            if (length == unlimited) {
                count = 1;
                length = max_extent - start;
            } else {
                count = (max_extent - start) / std::max<Index>(stride, 1);
            }
            slab.unlimited_axis = axis;
            slab.unlimited_length = static_cast<Index>(std::min<Wide>(length, max_extent));
        }
        if (count <= 1) stride = static_cast<Index>(std::min<Wide>(length, max_extent));
        if (length > stride || start + (count - 1) * stride + length > max_extent) {
            fields.damaged("selects impossible coordinates");
        }
        slab.axes.emplace_back(start, stride, static_cast<Index>(length),
                               static_cast<Index>(count * length));
    }
}

/// Older versions list the boxes of regular selections too.
void find_product(Hyperslab& slab) {
    const BoxList& boxes = slab.boxes;
    std::vector<Runs> axes;
    Index combinations = 1;
    for (std::size_t axis = 0; axis < boxes.ndim(); ++axis) {
        std::vector<std::pair<Index, Index>> intervals(boxes.size());
        for (std::size_t i = 0; i < boxes.size(); ++i) {
            intervals[i] = {boxes[i].lo(axis), boxes[i].hi(axis)};
        }
        std::ranges::sort(intervals);
        intervals.erase(std::unique(intervals.begin(), intervals.end()), intervals.end());
        const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
        if (std::ranges::adjacent_find(intervals, overlap) != intervals.end()) return;
        combinations = capped_product(combinations, std::ssize(intervals));
        axes.emplace_back(intervals);
    }
    if (std::cmp_not_equal(combinations, boxes.size())) return;
    slab = {.kind = Hyperslab::Kind::product, .axes = std::move(axes)};
}

void parse_boxes(Fields& fields, std::size_t ndim, std::size_t width, Hyperslab& slab) {
    slab.kind = Hyperslab::Kind::boxes;
    slab.boxes = BoxList(ndim);
    Corners box(ndim);
    for (std::uint64_t count = fields.number(width); count > 0; --count) {
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            box.lo(axis) = parse_coordinate(fields, width);
        }
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            box.hi(axis) = parse_coordinate(fields, width) + 1;
        }
        if (box.view().empty()) fields.damaged("selects a box that ends before it starts");
        slab.boxes.push_back(box.view());
    }
    find_product(slab);
}

}  // namespace

Index capped_product(Index a, Index b) {
    return static_cast<Index>(std::min<Wide>(Wide{a} * b, max_extent));
}

Runs::Runs(Index start, Index stride, Index length, Index size) : start_(start), size_(size) {
    const bool is_one_run = stride == length || size <= length;
    length_ = is_one_run ? std::max<Index>(size, 1) : length;
    stride_ = is_one_run ? length_ : stride;
}

Runs::Runs(const std::vector<std::pair<Index, Index>>& intervals) {
    if (intervals.size() == 1) {
        *this = Runs(intervals[0].first, intervals[0].second - intervals[0].first);
        return;
    }
    const auto listed = std::make_shared<Listed>();
    for (const auto& [first, end] : intervals) {
        listed->starts.push_back(first);
        listed->places.push_back(std::exchange(size_, size_ + end - first));
    }
    listed->places.push_back(size_);
    listed_ = listed;
}

std::size_t Runs::listed_run(Index place) const {
    return std::ranges::upper_bound(listed_->places, place) - listed_->places.begin() - 1;
}

Index Runs::run_count() const {
    if (size_ == 0) return 0;
    return 1 + (listed_ ? static_cast<Index>(listed_run(size_ - 1)) : (size_ - 1) / length_);
}

Index Runs::places_before(Index coordinate) const {
    if (listed_) {
        const auto& [starts, places] = *listed_;
        const std::size_t after = std::ranges::upper_bound(starts, coordinate) - starts.begin();
        if (after == 0) return 0;
        return std::min({places[after - 1] + coordinate - starts[after - 1], places[after], size_});
    }
    const Index distance = std::max<Index>(coordinate - start_, 0);
    return std::min(distance / stride_ * length_ + std::min(distance % stride_, length_), size_);
}

Index Runs::coordinate(Index place) const {
    if (!listed_) return start_ + place / length_ * stride_ + place % length_;
    const std::size_t run = listed_run(place);
    return listed_->starts[run] + place - listed_->places[run];
}

std::pair<Index, Index> Runs::run_at(Index place) const {
    if (listed_) {
        const std::size_t run = listed_run(place);
        return {listed_->places[run], std::min(listed_->places[run + 1], size_)};
    }
    const Index first = place - place % length_;
    return {first, std::min(first + length_, size_)};
}

AxisSelection Runs::select(Index first_place, Index end_place) const {
    const Index count = end_place - first_place;
    if (run_at(first_place).second >= end_place) {
        return AxisSelection::range(coordinate(first_place), count);
    }
    if (!listed_ && length_ == 1)
        return AxisSelection::range(coordinate(first_place), count, stride_);
    Extents coordinates(count);
    for (Index i = 0; i < count; ++i) coordinates[i] = coordinate(first_place + i);
    return AxisSelection::list(coordinates);
}

Runs Runs::first(Index size) const {
    Runs runs = *this;
    runs.size_ = std::min(size, size_);
    return runs;
}

Hyperslab Hyperslab::parse(Fields& fields) {
    enum : std::uint8_t { none, points, hyperslab, all };
    Hyperslab slab;
    const std::uint32_t kind = fields.u32();
    const std::uint32_t version = fields.u32();
    if (kind == none || kind == all) {
        fields.skip(8);
        if (kind == none) slab.kind = Kind::boxes;
        return slab;
    }
    if (kind != hyperslab || version < 1 || version > 3) {
        fields.damaged("has a selection of no known kind");
    }
    if (version == 1) fields.skip(4);
    const bool is_regular = version > 1 && (fields.u8() & 1) != 0;
    const std::size_t width = version == 3 ? fields.u8() : 4 * version;
    if (version < 3) fields.skip(4);  // the length of the rest
    const std::size_t ndim = fields.u32();
    if (ndim == 0 || ndim > max_ndim || width == 0) fields.damaged("has an impossible selection");
    (is_regular ? parse_regular : parse_boxes)(fields, ndim, width, slab);
    return slab;
}

Hyperslab Hyperslab::of(BoxView box) {
    Hyperslab slab{.kind = Kind::boxes, .boxes = BoxList(box.ndim())};
    slab.boxes.push_back(box);
    return slab;
}

void Hyperslab::settle(ExtentsView shape) {
    if (kind != Kind::all) return;
    kind = Kind::product;
    for (const Index extent : shape) axes.emplace_back(0, extent);
}

Index Hyperslab::size() const {
    Index cells = kind == Kind::boxes ? 0 : 1;
    for (const Runs& runs : axes) cells = capped_product(cells, runs.size());
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        Index own = 1;
        for (std::size_t axis = 0; axis < ndim(); ++axis) {
            own = capped_product(own, boxes[i].count(axis));
        }
        cells = std::min(cells + own, max_extent);
    }
    return cells;
}

Corners Hyperslab::bounds() const {
    Corners box = kind == Kind::boxes ? Corners(boxes[0]) : Corners(ndim());
    for (std::size_t i = 1; i < boxes.size(); ++i) box.include(boxes[i]);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        box.lo(axis) = axes[axis].coordinate(0);
        box.hi(axis) = axes[axis].end();
    }
    return box;
}

}  // namespace hyperslab::hdf5
