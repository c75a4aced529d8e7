// Reductions whose result is an array: along axes, and over runs of neighbouring cells.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "geometry/copy.hpp"
#include "hyperslab/reduction.hpp"
#include "number/dispatch.hpp"
#include "reduce/grouping.hpp"
#include "reduce/reducer.hpp"

namespace hyperslab {

/// Throws std::out_of_range for an unknown name.
Op op_named(const std::string& name);

struct AxisReduction {
    Op op;
    DataType type;
    Grouping grouping;
    /// NaNs are left out, instead of making their group's result NaN.
    bool skip_nans = false;
    /// The count is then the sum of the weights.
    bool weighted = false;
    /// Borrowed, in C order, with a cell for each group. Integers cannot take a fraction.
    std::byte* result = nullptr;
    DataType result_type{};
    /// Null, or likewise: 1 for a group without cells, else 0. Such a group's sum and count are 0,
    /// and all else is NaN, or 0 for integers.
    std::byte* empty = nullptr;
    /// How many of them the caller uses.
    std::size_t slots = Reducer::slots;
};

/// The part of the work that does not depend on the operation. Its memory is bounded, since the
/// sums of one band are rounded into the result before the next band starts.
class AxisReducer : public Reducer {
   public:
    /// Throws std::invalid_argument for types that do not suit the operation.
    static std::unique_ptr<AxisReducer> make(AxisReduction reduction);

    BoxList find_bands(const BlockTable& table, const Selection& selection,
                       bool column_major) final;
    void start(BoxView band) final;
    void add(std::size_t slot, const Tile& tile) final;
    void settle(std::size_t slot) final;
    void finish(const Communicator& comm) final;

    /// In place of all the above, for an array that is in memory, in C order.
    void reduce_whole(BytesView cells);

    /// The integers that the result's type does not hold, by their places in it.
    [[nodiscard]] const std::vector<std::pair<Index, Wide>>& overflows() const {
        return overflows_;
    }

    /// Part of a tile, small enough for the CPU's cache. Half floats have become floats.
    struct Run {
        const Rows& rows;
        std::size_t count;
        const std::byte* cells;
        /// Null if all cells count, else 1 for each that does.
        const std::uint8_t* kept;
        /// Null without weights. Those of cells that do not count are arbitrary.
        const double* weights;
    };
    /// Calls its argument for each run of a tile.
    using Runs = std::function<void(const std::function<void(const Run&)>&)>;
    /// Takes the results of consecutive groups.
    class Output;

   protected:
    AxisReducer(AxisReduction reduction, std::size_t total_bytes);
    [[nodiscard]] Op op() const { return reduction_.op; }
    [[nodiscard]] std::size_t slot_count() const { return reduction_.slots; }

   private:
    struct Slot {
        Corners groups{0};
        /// For each group, the number of cells that are left out; or empty.
        std::vector<Index> left_out;
        bool has_cells = false;
    };

    virtual void clear_totals(std::size_t groups) = 0;
    virtual void fold(std::size_t slot, std::size_t groups, const Runs& runs) = 0;
    /// Instead of `fold`, where each group has `counts` copies of a cell.
    virtual void repeat(std::size_t slot, const std::byte* cell, ExtentsView counts) = 0;
    /// Row i of the slot's groups goes to `rows.places[i]` among the totals.
    virtual void merge_slot(std::size_t slot, const Rows& rows) = 0;
    virtual void merge_ranks(const Communicator& comm) = 0;
    /// For the totals from `first` on, which have `counts` cells.
    virtual void write(std::size_t first, ExtentsView counts, Output& out) const = 0;

    /// In the order of the tiles' axes, in which all else here is.
    [[nodiscard]] Corners as_stored(BoxView box) const;
    void for_each_run(const Tile& tile, BoxView picks, Slot& slot, bool counts_left_out,
                      const std::function<void(const Run&)>& use) const;

    AxisReduction reduction_;
    std::size_t total_bytes_;
    bool column_major_ = false;
    /// Of the result, in cells.
    Extents strides_;
    std::vector<Slot> slots_;
    Corners band_{0};
    /// As in a slot.
    std::vector<Index> left_out_;
    std::vector<std::pair<Index, Wide>> overflows_;
};

class AxisReducer::Output {
   public:
    Output(AxisReducer& reducer, Index first, Index stride)
        : reducer_(reducer), first_(first), stride_(stride) {}

    /// For double, long double and Wide.
    template <class Value>
    void put(std::span<const Value> values);

   private:
    AxisReducer& reducer_;
    Index first_;
    Index stride_;
};

}  // namespace hyperslab
