#pragma once

#include <vector>

#include "hyperslab/layout.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Per axis, the borders in selection space of the parts that make the slowest rank fastest.
/// `layout` is checked, and has an entry for every axis.
std::vector<Extents> choose_cuts(const BlockTable& table, const Selection& region, int ranks,
                                 const Layout& layout);

}  // namespace hyperslab
