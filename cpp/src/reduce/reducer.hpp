#pragma once

#include <span>

#include "geometry/cell_mask.hpp"
#include "hyperslab/communicator.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// The cells of a box of selection space, in this machine's byte order. All memory is aligned.
struct Tile {
    BoxView box;
    /// One for each of the reducer's types.
    std::span<const BytesView> columns;
    /// If not null, the columns have only the cells that this marks.
    const CellMask* kept = nullptr;
    /// One for each cell of a column, if the reducer is weighted.
    const double* weights = nullptr;
    /// The columns have a single cell that stands for all, or none if all are left out.
    bool uniform = false;
};

/// Takes in tiles, band by band. A band is a box of selection space that has a part of the result
/// to itself. Tiles come in the same order whatever the threads, which so cannot change a rounding.
class Reducer {
   public:
    /// At most this many tiles are between `add` and `settle`.
    static constexpr std::size_t slots = 256;

    /// Throws std::invalid_argument unless the cells are real numbers.
    Reducer(std::vector<DataType> types, bool weighted);
    Reducer(const Reducer&) = delete;
    Reducer& operator=(const Reducer&) = delete;
    virtual ~Reducer() = default;

    [[nodiscard]] const std::vector<DataType>& types() const { return types_; }
    [[nodiscard]] bool weighted() const { return weighted_; }

    /// The same on all ranks. By default there is one. This also tells the order of tiles' cells.
    virtual BoxList find_bands(const BlockTable& table, const Selection& selection,
                               bool column_major);
    virtual void start(BoxView /*band*/) {}
    /// Reduces a tile on its own. Calls for different slots may run concurrently.
    virtual void add(std::size_t slot, const Tile& tile) = 0;
    /// Merges that into the band's result.
    virtual void settle(std::size_t slot) = 0;
    /// Makes the band's result that of all ranks, and the same on all. Collective.
    virtual void finish(const Communicator& comm) = 0;

   private:
    std::vector<DataType> types_;
    bool weighted_;
};

}  // namespace hyperslab
