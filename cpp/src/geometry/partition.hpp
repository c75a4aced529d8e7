// Cuts a region at the edges of boxes until each part lies in the same boxes throughout.
//
// This is what makes coverage exact. It takes about n log n steps for n boxes that mostly tile,
// whatever their size and number of axes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "geometry/box_list.hpp"

namespace hyperslab {

/// Places in the list of boxes that is being partitioned, in no order.
using PlacesView = std::span<const std::uint32_t>;

class PartitionVisitor {
   public:
    virtual ~PartitionVisitor() = default;

    /// `covering` hold all of `part`, and the highest of them is the last. `crossing` hold only
    /// some of it. Returns whether to cut the part further, which is possible only while a box
    /// crosses.
    virtual bool visit(BoxView part, PlacesView covering, PlacesView crossing) = 0;

    /// A number that is handed back to `rejoin` for the part that is about to be cut.
    [[nodiscard]] virtual std::size_t mark() const { return 0; }
    /// Both sides of the cut at `coordinate` have been visited.
    virtual void rejoin(std::size_t /*mark*/, std::size_t /*axis*/, Index /*coordinate*/) {}
};

/// Each of `boxes` must share a cell with `region`.
void partition(BoxView region, BoxList boxes, PartitionVisitor& visitor);

}  // namespace hyperslab
