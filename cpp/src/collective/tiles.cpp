#include "collective/tiles.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "collective/block_edges.hpp"
#include "read/read.hpp"

namespace hyperslab {
namespace {

/// A tile that lies in the shares of two ranks is cut until it is this many times smaller than one.
constexpr Index balance_steps = 64;

struct Cut {
    std::size_t axis;
    Index coordinate;
};

/// Halving gives all cells an order. A rank's share is a stretch of that order, so it follows only
/// the halves that reach into its stretch.
struct Region {
    Corners box;
    Index first_cell;
    std::vector<std::uint32_t> places;

    [[nodiscard]] Index middle(std::size_t axis) const {
        return box.view().lo(axis) + box.view().count(axis) / 2;
    }
    [[nodiscard]] bool is_central(const Cut& cut) const {
        return std::abs(cut.coordinate - middle(cut.axis)) <= box.view().count(cut.axis) / 4;
    }
};

class Tiler {
   public:
    Tiler(const BlockTable& table, const Selection& selection, TileLimits limits)
        : table_(table), limits_(limits), blocks_(table.find(selection)), boxes_(table.ndim()) {
        boxes_.reserve(blocks_.size());
        for (const std::uint32_t block : blocks_) {
            boxes_.push_back(selection.project(table.boxes[block]).view());
        }
    }

    BoxList run(const Corners& space, Index total, int rank, int ranks) const {
        const auto border = [&](Index r) { return total / ranks * r + total % ranks * r / ranks; };
        const Index first = border(rank);
        const Index end = border(rank + 1);
        const Index fine_cells = std::max<Index>(1, total / ranks / balance_steps);

        BoxList tiles(table_.ndim());
        std::vector<Region> pending{{space, 0, std::vector<std::uint32_t>(blocks_.size())}};
        std::iota(pending[0].places.begin(), pending[0].places.end(), 0);
        while (!pending.empty() && first < end) {
            Region region = std::move(pending.back());
            pending.pop_back();
            const Index cells = region.box.view().size();
            if (region.first_cell >= end || region.first_cell + cells <= first) continue;
            const bool shared = region.first_cell < first || region.first_cell + cells > end;
            if (const auto cut = choose_cut(region, shared && cells > fine_cells)) {
                split(std::move(region), *cut, pending);
            } else if (const Index centre = region.first_cell + cells / 2;
                       first <= centre && centre < end) {
                tiles.push_back(region.box.view());
            }
        }
        return tiles;
    }

   private:
    [[nodiscard]] std::size_t stored_axis(std::size_t depth) const {
        return table_.column_major ? table_.ndim() - 1 - depth : depth;
    }

    [[nodiscard]] std::optional<Cut> choose_cut(const Region& region, bool for_balance) const {
        const Index cells = region.box.view().size();
        if (!for_balance && (cells <= limits_.usual_cells || region.places.empty())) return {};
        const bool plain = std::ranges::all_of(region.places, [&](std::uint32_t place) {
            return table_.blocks[blocks_[place]].codec == BlockRecord::plain;
        });
        if (plain) {
            const auto cut = central_edge(region, false);
            return cut ? cut : halve(region);
        }
        if (const auto cut = central_edge(region, true)) return cut;
        if (const auto cut = any_clean_edge(region)) return cut;
        return for_balance || cells > limits_.max_cells ? central_edge(region, false)
                                                        : std::nullopt;
    }

    /// The edge of a block near the middle, on the slowest axis that has one.
    [[nodiscard]] std::optional<Cut> central_edge(const Region& region, bool clean) const {
        for (std::size_t depth = 0; depth < table_.ndim(); ++depth) {
            const std::size_t axis = stored_axis(depth);
            if (region.box.view().count(axis) < 2) continue;
            const Index middle = region.middle(axis);
            Index nearest = region.box.view().lo(axis);
            for (const std::uint32_t place : region.places) {
                for (const Index edge : {boxes_[place].lo(axis), boxes_[place].hi(axis)}) {
                    if (std::abs(edge - middle) < std::abs(nearest - middle)) nearest = edge;
                }
            }
            const auto spans = [&](std::uint32_t place) {
                return boxes_[place].lo(axis) < nearest && nearest < boxes_[place].hi(axis);
            };
            if (!region.is_central({axis, nearest})) continue;
            if (!clean || std::ranges::none_of(region.places, spans)) return Cut{axis, nearest};
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Cut> any_clean_edge(const Region& region) const {
        for (std::size_t depth = 0; depth < table_.ndim(); ++depth) {
            const std::size_t axis = stored_axis(depth);
            const Extents edges = find_block_edges(boxes_, region.places, region.box.view(), axis);
            if (!edges.empty()) return Cut{axis, nearest_edge(edges, region.middle(axis))};
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Cut> halve(const Region& region) const {
        for (std::size_t depth = 0; depth < table_.ndim(); ++depth) {
            const std::size_t axis = stored_axis(depth);
            if (region.box.view().count(axis) > 1) return Cut{axis, region.middle(axis)};
        }
        return std::nullopt;
    }

    /// Leaves the lower half on top.
    void split(Region lower, const Cut& cut, std::vector<Region>& pending) const {
        Region upper{lower.box, 0, {}};
        upper.box.lo(cut.axis) = lower.box.hi(cut.axis) = cut.coordinate;
        upper.first_cell = lower.first_cell + lower.box.view().size();
        std::erase_if(lower.places, [&](std::uint32_t place) {
            if (boxes_[place].hi(cut.axis) > cut.coordinate) upper.places.push_back(place);
            return boxes_[place].lo(cut.axis) >= cut.coordinate;
        });
        pending.push_back(std::move(upper));
        pending.push_back(std::move(lower));
    }

    const BlockTable& table_;
    TileLimits limits_;
    std::vector<std::uint32_t> blocks_;
    BoxList boxes_;
};

}  // namespace

BoxList find_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                   TileLimits limits) {
    selection.check_within(table.shape);
    const Index total = cell_count(selection.counts());
    return Tiler(table, selection, limits).run(selection.space(), total, rank, ranks);
}

Warnings judge_tiles(const TablePtr& table, const Selection& selection, const BoxList& tiles,
                     OnGap on_gap) {
    for (std::size_t i = 0; i < tiles.size() && on_gap != OnGap::fill; ++i) {
        if (!find_coverage(table, selection.part(tiles[i])).complete()) {
            return judge_gaps(find_coverage(table, selection), on_gap);
        }
    }
    return {};
}

}  // namespace hyperslab
