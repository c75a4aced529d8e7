#pragma once

#include <memory>

#include "geometry/cell_mask.hpp"
#include "points/points.hpp"

namespace hyperslab {

/// The marked cells of a selection, in C order. Blocks without any are not read.
class PointMask final : public Points {
   public:
    /// Throws std::invalid_argument unless the mask has the selection's size, whose lists rise.
    PointMask(Selection selection, std::shared_ptr<const CellMask> mask);

   private:
    void gather(const TablePtr& table, const ArrayView& out, const Loader& loader) const override;
    /// The parts of a tile that have to be loaded, in the tile's own coordinates.
    [[nodiscard]] BoxList needed_parts(const TablePtr& table, BoxView tile) const;

    std::shared_ptr<const CellMask> mask_;
    Extents counts_;
};

}  // namespace hyperslab
