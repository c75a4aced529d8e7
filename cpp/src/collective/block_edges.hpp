// The edges of blocks at which an array can be cut without cutting another block.
#pragma once

#include <cstdint>
#include <span>

#include "geometry/box_list.hpp"

namespace hyperslab {

/// The rising coordinates strictly inside `region`, along one axis, at which one of the chosen
/// boxes starts or ends and which none of them spans.
Extents find_block_edges(const BoxList& boxes, std::span<const std::uint32_t> chosen,
                         BoxView region, std::size_t axis);

/// The edge that is nearest to `coordinate`. There must be one.
Index nearest_edge(ExtentsView edges, Index coordinate);

}  // namespace hyperslab
