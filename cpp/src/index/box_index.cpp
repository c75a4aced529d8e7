#include "index/box_index.hpp"

#include <algorithm>
#include <memory>

namespace hyperslab {
namespace {

constexpr std::uint32_t boxes_per_leaf = 16;

Index centre(BoxView box, std::size_t axis) { return box.lo(axis) + box.count(axis) / 2; }

}  // namespace

BoxIndex::BoxIndex(const BoxList& boxes) : bounds_(boxes.ndim()) {
    std::vector<Centre> centres;
    centres.reserve(boxes.size());
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        if (!boxes[i].empty()) centres.push_back({0, static_cast<std::uint32_t>(i)});
    }
    if (centres.empty()) return;
    build(boxes, centres, 0, static_cast<std::uint32_t>(centres.size()));
    order_.resize(centres.size());
    std::ranges::transform(centres, order_.begin(), &Centre::box);
}

void BoxIndex::build(const BoxList& boxes, std::vector<Centre>& centres, std::uint32_t first,
                     std::uint32_t last) {
    const std::size_t ndim = boxes.ndim();
    const std::size_t node = nodes_.size();
    nodes_.push_back({first, last, 0});
    bounds_.push_back(boxes[centres[first].box]);
    const auto include = [&](BoxView box) {
        Index* bounds = bounds_.corners(node);
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            bounds[axis] = std::min(bounds[axis], box.lo(axis));
            bounds[ndim + axis] = std::max(bounds[ndim + axis], box.hi(axis));
        }
    };

    if (last - first <= boxes_per_leaf || ndim == 0) {
        for (std::uint32_t i = first; i < last; ++i) include(boxes[centres[i].box]);
    } else {
        // Split the axis on which a sample is spread widest, measured in its boxes' own lengths.
        std::size_t widest = 0;
        double widest_spread = -1;
        for (std::size_t axis = 0; axis < ndim; ++axis) {
            Index lowest = max_extent;
            Index highest = 0;
            double lengths = 0;
            for (std::uint64_t i = 0; i < boxes_per_leaf; ++i) {
                // The golden ratio keeps the sample from falling in step with a grid.
                const std::uint64_t fraction = (i * 0x9E3779B9U) & 0xFFFFFFFFU;
                const BoxView box = boxes[centres[first + (fraction * (last - first) >> 32)].box];
                lowest = std::min(lowest, centre(box, axis));
                highest = std::max(highest, centre(box, axis));
                lengths += static_cast<double>(box.count(axis));
            }
            const double spread = static_cast<double>(highest - lowest) / lengths;
            if (spread > widest_spread) {
                widest = axis;
                widest_spread = spread;
            }
        }
        for (std::uint32_t i = first; i < last; ++i) {
            centres[i].value = centre(boxes[centres[i].box], widest);
        }
        const std::uint32_t middle = first + (last - first) / 2;
        std::ranges::nth_element(centres.begin() + first, centres.begin() + middle,
                                 centres.begin() + last, {}, &Centre::value);
        for (const auto& [from, to] : {std::pair{first, middle}, std::pair{middle, last}}) {
            const std::size_t child = nodes_.size();
            build(boxes, centres, from, to);
            include(bounds_[child]);
        }
    }
    nodes_[node].after = static_cast<std::uint32_t>(nodes_.size());
}

std::vector<std::uint32_t> BoxIndex::find(const BoxList& boxes, const Selection& selection) const {
    std::vector<std::uint32_t> found;
    found.reserve(8);
    for (std::size_t i = 0; i < nodes_.size();) {
        const Node& node = nodes_[i];
        if (!selection.touches(bounds_[i])) {
            i = node.after;
            continue;
        }
        if (node.after == ++i) {
            for (std::uint32_t place = node.first; place < node.last; ++place) {
                if (selection.touches(boxes[order_[place]])) found.push_back(order_[place]);
            }
        }
    }
    std::ranges::sort(found);
    return found;
}

void GrowingBoxIndex::add(BoxView box) {
    if (boxes_.empty()) bounds_ = Corners(box);
    bounds_.include(box);
    boxes_.push_back(box);
}

void GrowingBoxIndex::cut_to(std::size_t count) {
    boxes_.truncate(std::min(count, boxes_.size()));
    runs_.clear();
    indexed_ = 0;
}

std::vector<std::uint32_t> GrowingBoxIndex::find(BoxView box) {
    std::vector<std::uint32_t> found;
    if (boxes_.empty() || !Corners(box).clip(bounds_.view())) return found;
    if (boxes_.size() - indexed_ > 4 * std::size_t{boxes_per_leaf}) {
        std::size_t first = indexed_;
        for (; !runs_.empty() && runs_.back().boxes.size() < 4 * (boxes_.size() - first);
             runs_.pop_back()) {
            first = runs_.back().first;
        }
        BoxList run(boxes_.ndim());
        for (std::size_t i = first; i < boxes_.size(); ++i) run.push_back(boxes_[i]);
        runs_.push_back({first, run, BoxIndex(run)});
        indexed_ = boxes_.size();
    }
    const Selection selection = Selection::of(box.box());
    for (const Run& run : runs_) {
        for (const std::uint32_t i : run.index.find(run.boxes, selection)) {
            found.push_back(static_cast<std::uint32_t>(run.first + i));
        }
    }
    for (std::size_t i = indexed_; i < boxes_.size(); ++i) {
        if (selection.touches(boxes_[i])) found.push_back(static_cast<std::uint32_t>(i));
    }
    return found;
}

std::vector<std::uint32_t> LazyBoxIndex::find(const BoxList& boxes, const Selection& selection,
                                              ExtentsView shape) const {
    // An index pays only if it can rule out many boxes, and more than once.
    constexpr std::size_t few_boxes = 32;
    if (boxes.size() > few_boxes && !selection.covers(shape) &&
        (wanted_ || wanted_.exchange(true))) {
        return get(boxes).find(boxes, selection);
    }
    std::vector<std::uint32_t> found;
    found.reserve(std::min(boxes.size(), few_boxes));
    for (std::size_t box = 0; box < boxes.size(); ++box) {
        if (selection.touches(boxes[box])) found.push_back(static_cast<std::uint32_t>(box));
    }
    return found;
}

const BoxIndex& LazyBoxIndex::get(const BoxList& boxes) const {
    const BoxIndex* index = index_.load();
    if (index != nullptr) return *index;
    auto built = std::make_unique<const BoxIndex>(boxes);
    return index_.compare_exchange_strong(index, built.get()) ? *built.release() : *index;
}

}  // namespace hyperslab
