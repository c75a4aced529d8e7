// Cutting a large write into blocks that read well.
#pragma once

#include "geometry/box_list.hpp"

namespace hyperslab {

/// Adds slabs, each of which is one run of the box's cells. A reader takes any part of a plain
/// block, so these need only be small enough for readers that hold one whole.
void cut_plain(BoxView box, std::size_t cell_bytes, BoxList& blocks);

/// Adds the box's parts in the array's grid of `chunks`. If that is empty, a large box becomes
/// tiles that are about as long on every axis, so that any plane decodes few of them.
void cut_compressed(BoxView box, std::size_t cell_bytes, ExtentsView chunks, BoxList& blocks);

}  // namespace hyperslab
