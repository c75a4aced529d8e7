#include "collective/grid_search.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

#include "collective/block_edges.hpp"

namespace hyperslab {
namespace {

/// Cuts move to edges only if every part then stays this close to the mean size.
constexpr double tolerance = 0.1;
/// The cost of cutting through blocks at all, as a share of a rank's work. It exceeds `tolerance`,
/// so whole blocks win whenever they balance.
constexpr double cut_block_penalty = 0.11;
/// The further cost of cutting them into runs much shorter than a page.
constexpr double short_run_penalty = 0.1;
constexpr double page_bytes = 4096;
/// The longest axes are the only ones that are split, which keeps the search short.
constexpr std::size_t max_free_axes = 4;

/// One way to cut one axis.
struct Split {
    Extents cuts;
    double longest = 0;
    double shortest = std::numeric_limits<double>::infinity();
    bool cuts_blocks = false;

    Split(Extents borders, ExtentsView edges) : cuts(std::move(borders)) {
        for (std::size_t i = 1; i < cuts.size(); ++i) {
            longest = std::max(longest, static_cast<double>(cuts[i] - cuts[i - 1]));
            shortest = std::min(shortest, static_cast<double>(cuts[i] - cuts[i - 1]));
            cuts_blocks |= cuts[i] < cuts.back() && !std::ranges::binary_search(edges, cuts[i]);
        }
    }
    [[nodiscard]] double mean() const {
        return static_cast<double>(cuts.back() - cuts.front()) /
               static_cast<double>(cuts.size() - 1);
    }
};

/// As `numpy.array_split`: the first parts take the remainder.
Extents even_cuts(Index count, Index parts) {
    Extents cuts(static_cast<std::size_t>(parts) + 1);
    for (Index i = 0; i <= parts; ++i) {
        cuts[i] = i * (count / parts) + std::min(i, count % parts);
    }
    return cuts;
}

class GridSearch {
   public:
    GridSearch(const BlockTable& table, const Selection& region, const Layout& layout, int ranks)
        : table_(table),
          counts_(region.counts()),
          layout_(layout),
          block_shape_(counts_),
          chosen_(region.ndim()),
          grid_(layout.grid) {
        std::vector<std::uint32_t> blocks = table.find(region);
        const BoxList boxes = table.project(region, blocks);
        if (!blocks.empty()) block_shape_ = table.boxes[blocks[0]].box().count;
        std::iota(blocks.begin(), blocks.end(), 0);
        for (std::size_t axis = 0; axis < region.ndim(); ++axis) {
            edges_.push_back(find_block_edges(boxes, blocks, region.space().view(), axis));
        }
        Index unplaced = ranks;
        for (std::size_t depth = 0; depth < region.ndim(); ++depth) {
            const std::size_t axis = table_.stored_axis(depth);
            if (grid_[axis] == 0) free_axes_.push_back(axis);
            grid_[axis] = std::max<Index>(grid_[axis], 1);
            unplaced /= grid_[axis];
        }
        while (free_axes_.size() > max_free_axes) {
            free_axes_.erase(std::ranges::min_element(
                free_axes_, {}, [&](std::size_t axis) { return counts_[axis]; }));
        }
        for (Index parts = unplaced; parts > 0; --parts) {
            if (unplaced % parts == 0) divisors_.push_back(parts);
        }
        try_grids(0, unplaced);
    }

    [[nodiscard]] std::vector<Extents> best_cuts() const {
        std::vector<Extents> cuts;
        cuts.reserve(best_.size());
        for (const Split* split : best_) cuts.push_back(split->cuts);
        return cuts;
    }

   private:
    /// Grids that split the slowest axes come first, and so win a tie.
    void try_grids(std::size_t free_axis, Index unplaced) {
        if (free_axis == free_axes_.size()) {
            if (unplaced == 1) try_splits(0, false);
            return;
        }
        for (const Index parts : divisors_) {
            if (unplaced % parts != 0) continue;
            grid_[free_axes_[free_axis]] = parts;
            try_grids(free_axis + 1, unplaced / parts);
        }
    }

    void try_splits(std::size_t axis, bool moved) {
        if (axis == counts_.size()) {
            if (moved && !balanced()) return;
            const double found = cost();
            if (best_.empty() || found < best_cost_ * (1 - 1e-9)) {
                best_cost_ = found;
                best_ = chosen_;
            }
            return;
        }
        const std::vector<Split>& splits = splits_of(axis);
        for (const Split& split : splits) {
            chosen_[axis] = &split;
            try_splits(axis + 1, moved || &split != &splits.front());
        }
    }

    /// The even split and, if that cuts blocks, the one with its cuts moved to edges.
    const std::vector<Split>& splits_of(std::size_t axis) {
        std::vector<Split>& splits = splits_[{axis, grid_[axis]}];
        if (!splits.empty()) return splits;
        const ExtentsView edges = edges_[axis];
        Extents cuts = even_cuts(counts_[axis], grid_[axis]);
        if (splits.emplace_back(cuts, edges).cuts_blocks && !edges.empty()) {
            for (std::size_t i = 1; i + 1 < cuts.size(); ++i) {
                cuts[i] = nearest_edge(edges, cuts[i]);
            }
            splits.emplace_back(std::move(cuts), edges);
        }
        return splits;
    }

    [[nodiscard]] bool balanced() const {
        double largest = 1;
        double smallest = 1;
        for (const Split* split : chosen_) {
            largest *= split->longest / split->mean();
            smallest *= split->shortest / split->mean();
        }
        return largest <= 1 + tolerance && smallest >= 1 - tolerance;
    }

    /// The cells that the busiest rank reads, with the penalties.
    [[nodiscard]] double cost() const {
        double cells = 1;
        double penalty = 0;
        auto run_bytes = static_cast<double>(table_.type.size_bytes);
        for (std::size_t depth = counts_.size(); depth-- > 0;) {
            const std::size_t axis = table_.stored_axis(depth);
            const Split& split = *chosen_[axis];
            const Index halos = layout_.periodic[axis] ? 2 : std::min<Index>(2, grid_[axis] - 1);
            // A wide halo must not outweigh the balance of the cells that ranks own.
            cells *= split.longest + std::min(static_cast<double>(halos * layout_.halo[axis]),
                                              tolerance * split.longest);
            run_bytes *= std::min(split.longest, static_cast<double>(block_shape_[axis]));
            if (split.cuts_blocks && penalty == 0) {
                penalty = cut_block_penalty + short_run_penalty / (1 + run_bytes / page_bytes);
            }
        }
        return cells * (1 + penalty);
    }

    const BlockTable& table_;
    Extents counts_;
    const Layout& layout_;
    Extents block_shape_;
    std::vector<Extents> edges_;
    std::vector<std::size_t> free_axes_;
    Extents divisors_;
    std::map<std::pair<std::size_t, Index>, std::vector<Split>> splits_;
    std::vector<const Split*> chosen_;
    Extents grid_;
    std::vector<const Split*> best_;
    double best_cost_ = 0;
};

}  // namespace

std::vector<Extents> choose_cuts(const BlockTable& table, const Selection& region, int ranks,
                                 const Layout& layout) {
    if (ranks > 1 && std::ranges::count(layout.grid, 0) > 0) {
        return GridSearch(table, region, layout, ranks).best_cuts();
    }
    std::vector<Extents> cuts;
    for (std::size_t axis = 0; axis < region.ndim(); ++axis) {
        const Index parts = std::max<Index>(layout.grid[axis], 1);
        cuts.push_back(even_cuts(region.axes[axis].count(), parts));
    }
    return cuts;
}

}  // namespace hyperslab
