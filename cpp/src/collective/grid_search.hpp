#pragma once

#include <vector>

#include "hyperslab/layout.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Per axis, the borders of the parts that make the slowest rank fastest. `layout` is checked, and
/// has an entry for every axis.
std::vector<Extents> choose_cuts(const BlockTable& table, const Box& region, int ranks,
                                 const Layout& layout);

}  // namespace hyperslab
