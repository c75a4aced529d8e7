// Where an array can be cut without cutting a block.
#pragma once

#include <cstdint>
#include <span>

#include "geometry/box_list.hpp"

namespace hyperslab {

/// The rising coordinates strictly inside `region`, along one axis, at which one of the chosen
/// boxes starts or ends and which none of them spans.
Extents find_seams(const BoxList& boxes, std::span<const std::uint32_t> chosen, BoxView region,
                   std::size_t axis);

/// The seam that is nearest to `coordinate`. There must be one.
Index nearest_seam(ExtentsView seams, Index coordinate);

}  // namespace hyperslab
