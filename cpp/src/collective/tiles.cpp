#include "collective/tiles.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "collective/block_edges.hpp"
#include "read/read.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// A tile that lies in the shares of two ranks is cut until it is this many times smaller than one.
constexpr Index balance_steps = 64;

constexpr Index max_tile_bytes = Index{32} << 20;
/// Larger tiles are read by the sections of their blocks.
constexpr Index sectioned_tile_bytes = Index{8} << 20;
/// What all threads together may hold in tiles. Decoding takes up to twice as much again.
constexpr double tile_budget_bytes = 64 << 20;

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
        : table_(table),
          limits_(limits),
          blocks_(table.find(selection)),
          boxes_(table.project(selection, blocks_)) {}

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
    [[nodiscard]] std::optional<Cut> choose_cut(const Region& region, bool for_balance) const {
        const Index cells = region.box.view().size();
        const Index limit = region.places.size() > 1 ? limits_.merged_cells : limits_.usual_cells;
        if (!for_balance && (cells <= limit || (region.places.empty() && !limits_.cuts_gaps)))
            return {};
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
            const std::size_t axis = table_.stored_axis(depth);
            if (region.box.view().count(axis) < 2) continue;
            const Index nearest = find_central_edge(boxes_, region.places, region.box.view(), axis)
                                      .value_or(region.box.view().lo(axis));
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
            const std::size_t axis = table_.stored_axis(depth);
            const Extents edges = find_block_edges(boxes_, region.places, region.box.view(), axis);
            if (!edges.empty()) return Cut{axis, nearest_edge(edges, region.middle(axis))};
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Cut> halve(const Region& region) const {
        for (std::size_t depth = 0; depth < table_.ndim(); ++depth) {
            const std::size_t axis = table_.stored_axis(depth);
            if (region.box.view().count(axis) > 1) return Cut{axis, region.middle(axis)};
        }
        return std::nullopt;
    }

    /// Leaves the lower half on top.
    void split(Region lower, const Cut& cut, std::vector<Region>& pending) const {
        Region upper{lower.box, 0, {}};
        upper.box.lo(cut.axis) = lower.box.hi(cut.axis) = cut.coordinate;
        upper.first_cell = lower.first_cell + lower.box.view().size();
        upper.places = take_places_above(boxes_, lower.places, cut.axis, cut.coordinate);
        pending.push_back(std::move(upper));
        pending.push_back(std::move(lower));
    }

    const BlockTable& table_;
    TileLimits limits_;
    std::vector<std::uint32_t> blocks_;
    BoxList boxes_;
};

/// The size of the slabs that a tile can be read in without decoding much twice, or 0.
std::size_t slab_bytes(const BlockTable& table, const Selection& tile) {
    std::size_t bytes = 0;
    for (const std::uint32_t block : table.find(tile)) {
        const Sections* sections = sections_of(table, block);
        if (sections == nullptr) return 0;
        bytes = std::max(bytes, portion_bytes(*sections));
    }
    return bytes;
}

}  // namespace

BoxList find_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                   TileLimits limits) {
    selection.check_within(table.shape);
    const Index total = cell_count(selection.counts());
    return Tiler(table, selection, limits).run(selection.space(), total, rank, ranks);
}

BoxList find_cache_tiles(const BlockTable& table, const Selection& selection, int rank, int ranks,
                         TileSize size) {
    const auto cells = [&](Index bytes) { return std::max<Index>(1, bytes / size.cell_bytes); };
    // A block alone is read straight into its tile, while several are copied there. That saving is
    // nothing beside a request that takes long.
    const bool remote = table.limits().concurrency > 0;
    const Index usual = cells(size.tile_bytes * (remote ? 2 : 1));
    const Index merged = remote ? usual : cells(size.tile_bytes / 2);
    const BoxList tiles =
        find_tiles(table, selection, rank, ranks,
                   {usual, std::max(usual, cells(max_tile_bytes)), merged, size.cuts_gaps});
    BoxList slabs(table.ndim());
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        const bool large = tiles[i].size() > cells(sectioned_tile_bytes);
        const std::size_t bytes = large ? slab_bytes(table, selection.part(tiles[i])) : 0;
        for_each_slab(tiles[i],
                      bytes > 0 ? static_cast<Index>(bytes / table.type.size_bytes) : INT64_MAX,
                      [&](BoxView slab) { slabs.push_back(slab); });
    }
    return slabs;
}

int count_lanes(const BlockTable& table, const BoxList& tiles, Index cell_bytes, int threads) {
    if (tiles.size() < 2) return 1;
    Index largest = 1;
    for (std::size_t i = 0; i < tiles.size(); ++i) largest = std::max(largest, tiles[i].size());
    const double tile_bytes = static_cast<double>(largest) * static_cast<double>(cell_bytes);
    const int wanted =
        std::max(threads > 0 ? threads : default_threads(), table.limits().concurrency);
    return static_cast<int>(std::clamp<double>(tile_budget_bytes / tile_bytes, 1, wanted));
}

Warnings judge_tiles(const TablePtr& table, const Selection& selection, const BoxList& tiles,
                     OnGap on_gap) {
    if (tiles.empty() || on_gap == OnGap::fill) return {};
    Corners around(tiles[0]);
    for (std::size_t i = 1; i < tiles.size(); ++i) around.include(tiles[i]);
    if (find_coverage(table, selection.part(around.view())).complete()) return {};
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        if (!find_coverage(table, selection.part(tiles[i])).complete()) {
            return judge_gaps(find_coverage(table, selection), on_gap);
        }
    }
    return {};
}

}  // namespace hyperslab
