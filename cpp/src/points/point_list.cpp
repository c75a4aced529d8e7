#include "points/point_list.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "collective/block_edges.hpp"
#include "collective/tiles.hpp"
#include "read/section_reader.hpp"
#include "system/buffer.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

constexpr double max_group_bytes = 512 << 10;
/// A group this small is not cut at the edges of blocks, if it has as many points as blocks.
constexpr double merged_group_bytes = 128 << 10;
/// Up to this much per point, the points are not worth sorting, and their cells take no more
/// memory than a few times their coordinates.
constexpr double crowded_bytes = 128;

}  // namespace

/// Neighbouring points, and a box of `around` that holds them.
struct PointList::Group {
    Corners box;
    std::span<Index> points;
    /// The blocks that reach into the box, as places in `Grouper::boxes_`.
    std::vector<std::uint32_t> places;
};

/// Halves the points' box, at the edges of blocks first, until each part is worth reading whole.
class PointList::Grouper {
   public:
    Grouper(const PointList& list, const BlockTable& table, std::size_t cell_bytes)
        : list_(list),
          table_(table),
          blocks_(table.find(list.around_)),
          boxes_(table.project(list.around_, blocks_)),
          run_bytes_(static_cast<double>(cell_bytes)),
          request_bytes_(2 * static_cast<double>(table.limits().skip_bytes)),
          upper_(list.shape_[0] * sizeof(Index)) {
        for (const std::size_t axis : list.other_axes_) {
            if (table.column_major ? axis < list.axes_.front().axis
                                   : axis > list.axes_.back().axis) {
                run_bytes_ *= static_cast<double>(list.around_.axes[axis].count());
            }
        }
    }

    /// Reorders `points`, and calls `visit(box, points)` for each group.
    template <class Visit>
    void run(std::span<Index> points, const Visit& visit) {
        std::vector<Group> pending{
            {list_.around_.space(), points, std::vector<std::uint32_t>(blocks_.size())}};
        std::iota(pending[0].places.begin(), pending[0].places.end(), 0);
        while (!pending.empty()) {
            poll_interrupt();
            Group group = std::move(pending.back());
            pending.pop_back();
            if (group.points.empty()) continue;
            if (const auto cut = choose_cut(group)) {
                split(std::move(group), *cut, pending);
            } else {
                visit(group.box.view(), group.points);
            }
        }
    }

   private:
    struct Cut {
        const Axis* along;
        Index pick;
    };

    [[nodiscard]] const Axis& stored_axis(std::size_t depth) const {
        return list_.axes_[table_.column_major ? list_.axes_.size() - 1 - depth : depth];
    }
    [[nodiscard]] Index origin(const Axis& along) const {
        return list_.around_.axes[along.axis].coordinate(0);
    }

    std::optional<Cut> choose_cut(Group& group) const {
        constexpr std::size_t few_points = 64;
        if (group.points.size() <= few_points || group.places.empty()) shrink(group);
        double bytes = run_bytes_;
        for (const Axis& along : list_.axes_) {
            bytes *= static_cast<double>(group.box.view().count(along.axis));
        }
        const bool dense =
            bytes <= static_cast<double>(group.points.size()) * (run_bytes_ + request_bytes_);
        if (dense && bytes <= merged_group_bytes && group.points.size() >= group.places.size()) {
            return std::nullopt;
        }
        if (const auto cut = central_edge(group)) return cut;
        if (dense && bytes <= max_group_bytes) return std::nullopt;
        // Parts of a compressed block would each decode it, unless it has sections.
        const auto is_decoded_whole = [&](std::uint32_t place) {
            return table_.blocks[blocks_[place]].codec != BlockRecord::plain &&
                   sections_of(table_, blocks_[place]) == nullptr;
        };
        if (std::ranges::any_of(group.places, is_decoded_whole)) return std::nullopt;
        for (std::size_t depth = 0; depth < list_.axes_.size(); ++depth) {
            const Axis& along = stored_axis(depth);
            const Index count = group.box.view().count(along.axis);
            if (count > 1) return Cut{&along, group.box.lo(along.axis) + count / 2};
        }
        return std::nullopt;
    }

    void shrink(Group& group) const {
        for (const Axis& along : list_.axes_) {
            const auto [lowest, highest] = std::ranges::minmax(
                group.points, {}, [&](Index point) { return along.coordinates[point]; });
            group.box.lo(along.axis) = along.coordinates[lowest] - origin(along);
            group.box.hi(along.axis) = along.coordinates[highest] - origin(along) + 1;
        }
        std::erase_if(group.places,
                      [&](std::uint32_t place) { return !Corners(group.box).clip(boxes_[place]); });
    }

    [[nodiscard]] std::optional<Cut> central_edge(const Group& group) const {
        const BoxView box = group.box.view();
        for (std::size_t depth = 0; depth < list_.axes_.size(); ++depth) {
            const std::size_t axis = stored_axis(depth).axis;
            if (const auto edge = find_central_edge(boxes_, group.places, box, axis)) {
                return Cut{&stored_axis(depth), *edge};
            }
        }
        return std::nullopt;
    }

    /// Leaves the lower half on top. The points keep their order, which keeps memory sequential.
    void split(Group lower, const Cut& cut, std::vector<Group>& pending) {
        const Index* const coordinates = cut.along->coordinates.data();
        const Index border = cut.pick + origin(*cut.along);
        auto* const above = reinterpret_cast<Index*>(upper_.data());
        Index* const below = lower.points.data();
        std::size_t below_count = 0;
        std::size_t above_count = 0;
        for (const Index point : lower.points) {
            const auto is_below = static_cast<std::size_t>(coordinates[point] < border);
            below[below_count] = above[above_count] = point;
            below_count += is_below;
            above_count += 1 - is_below;
        }
        std::copy_n(above, above_count, below + below_count);

        const std::size_t axis = cut.along->axis;
        Group upper{lower.box, lower.points.subspan(below_count), {}};
        lower.points = lower.points.first(below_count);
        upper.box.lo(axis) = lower.box.hi(axis) = cut.pick;
        upper.places = take_places_above(boxes_, lower.places, axis, cut.pick);
        pending.push_back(std::move(upper));
        pending.push_back(std::move(lower));
    }

    const PointList& list_;
    const BlockTable& table_;
    std::vector<std::uint32_t> blocks_;
    BoxList boxes_;
    /// What lies together in the file for each point.
    double run_bytes_;
    /// Reading this much more takes as long as another read.
    double request_bytes_;
    Buffer upper_;
};

PointList::PointList(Selection selection, std::vector<Axis> axes)
    : Points(std::move(selection)), axes_(std::move(axes)) {
    auto next = axes_.begin();
    shape_ = {axes_.empty() ? 0 : std::ssize(axes_[0].coordinates)};
    for (std::size_t axis = 0; axis < around_.ndim() && shape_[0] > 0; ++axis) {
        if (next == axes_.end() || next->axis != axis) {
            other_axes_.push_back(axis);
            shape_.push_back(around_.axes[axis].count());
        } else if (std::ssize(next->coordinates) == shape_[0]) {
            const auto [lowest, highest] = std::ranges::minmax(next++->coordinates);
            around_.axes[axis] = AxisSelection::range(
                lowest, std::min(highest, max_extent) - std::max<Index>(lowest, 0) + 1);
        }
    }
    if (shape_[0] == 0 || next != axes_.end() || !around_.rises()) {
        throw std::invalid_argument("the points do not fit the selection");
    }
}

void PointList::pick(ExtentsView points, BoxView box, const ArrayView& cells, const ArrayView& out,
                     std::size_t cell_bytes) const {
    constexpr std::size_t batch_points = 1024;
    Index offsets[batch_points];
    Index places[batch_points];
    CopyAxis loops[max_ndim];
    // The points' loop lies among the others as their last axis does.
    std::size_t points_loop = 0;
    std::byte* first_cell = out.data;
    for (std::size_t i = 0; i < other_axes_.size(); ++i) {
        const std::size_t axis = other_axes_[i];
        const bool outer = axis < axes_.back().axis;
        points_loop += outer ? 1 : 0;
        first_cell += box.lo(axis) * out.strides[i + 1];
        loops[outer ? i : i + 1] = {
            box.count(axis), {cells.strides[axis], nullptr}, {out.strides[i + 1], nullptr}};
    }
    for (std::size_t first = 0; first < points.size(); first += batch_points) {
        const ExtentsView batch =
            points.subspan(first, std::min(batch_points, points.size() - first));
        std::fill_n(offsets, batch.size(), 0);
        for (const Axis& along : axes_) {
            const Index start = around_.axes[along.axis].coordinate(box.lo(along.axis));
            const Index count = box.count(along.axis);
            const Index stride = cells.strides[along.axis];
            for (std::size_t i = 0; i < batch.size(); ++i) {
                const Index at = along.coordinates[batch[i]] - start;
                offsets[i] =
                    at >= 0 && at < count && offsets[i] >= 0 ? offsets[i] + at * stride : -1;
            }
        }
        Index inside = 0;
        for (std::size_t i = 0; i < batch.size(); ++i) {
            places[inside] = batch[i];
            offsets[inside] = offsets[i];
            inside += offsets[i] >= 0 ? 1 : 0;
        }
        loops[points_loop] = {inside, {1, offsets}, {out.strides[0], places}};
        copy_cells(cells.data, first_cell, {loops, other_axes_.size() + 1}, cell_bytes);
    }
}

void PointList::gather(const TablePtr& table, const ArrayView& out, const Loader& loader) const {
    around_.check_within(table->shape);
    const auto cell_bytes = static_cast<Index>(loader.cell_bytes);
    const Buffer order(shape_[0] * sizeof(Index));
    const std::span points(reinterpret_cast<Index*>(order.data()), shape_[0]);
    std::iota(points.begin(), points.end(), 0);

    const Extents counts = around_.counts();
    const auto times = [](double product, Index count) {
        return product * static_cast<double>(count);
    };
    if (std::accumulate(counts.begin(), counts.end(), static_cast<double>(cell_bytes), times) <=
        crowded_bytes * static_cast<double>(points.size())) {
        constexpr std::size_t task_points = 1 << 15;
        const Corners space = around_.space();
        const Scratch memory(space.view().size() * cell_bytes);
        const ArrayView cells = ArrayView::dense(memory.data(), counts, cell_bytes);
        loader.load(around_, cells, loader.threads);
        return parallel_for((points.size() - 1) / task_points + 1, loader.threads,
                            [&](std::size_t task) {
                                const auto rest = points.subspan(task * task_points);
                                pick(rest.first(std::min(task_points, rest.size())), space.view(),
                                     cells, out, cell_bytes);
                            });
    }

    BoxList tiles(table->ndim());
    std::vector<ExtentsView> tile_points;
    Grouper(*this, *table, loader.cell_bytes).run(points, [&](BoxView box, ExtentsView group) {
        if (static_cast<double>(box.size()) * static_cast<double>(cell_bytes) <= max_group_bytes) {
            tiles.push_back(box);
        } else {
            const BoxList parts = find_cache_tiles(*table, around_.part(box), 0, 1, {cell_bytes});
            for (std::size_t i = 0; i < parts.size(); ++i) {
                tiles.push_back(Corners(parts[i]).moved_by(box).view());
            }
        }
        tile_points.resize(tiles.size(), group);
    });
    const int lanes = count_lanes(*table, tiles, cell_bytes, loader.threads);
    parallel_for(tiles.size(), lanes, [&](std::size_t i) {
        const Scratch memory(tiles[i].size() * cell_bytes);
        const ArrayView cells = ArrayView::dense(memory.data(), tiles[i].box().count, cell_bytes);
        loader.load(around_.part(tiles[i]), cells, lanes == 1 ? loader.threads : 1);
        pick(tile_points[i], tiles[i], cells, out, loader.cell_bytes);
    });
}

}  // namespace hyperslab
