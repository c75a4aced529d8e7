// The edges of blocks at which an array can be cut without cutting another block.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "geometry/box_list.hpp"

namespace hyperslab {

/// The rising coordinates strictly inside `region`, along one axis, at which one of the chosen
/// boxes starts or ends and which none of them spans.
Extents find_block_edges(const BoxList& boxes, std::span<const std::uint32_t> chosen,
                         BoxView region, std::size_t axis);

/// The edge that is nearest to `coordinate`. There must be one.
Index nearest_edge(ExtentsView edges, Index coordinate);

/// Of all edges of the chosen boxes strictly inside `region`, the one nearest to its middle.
std::optional<Index> find_central_edge(const BoxList& boxes, std::span<const std::uint32_t> chosen,
                                       BoxView region, std::size_t axis);

/// Returns the chosen boxes that reach above a cut, and leaves those that reach below it.
std::vector<std::uint32_t> take_places_above(const BoxList& boxes,
                                             std::vector<std::uint32_t>& chosen, std::size_t axis,
                                             Index coordinate);

}  // namespace hyperslab
