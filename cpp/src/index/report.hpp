// Coverage in words that lead a person to the writer at fault.
#pragma once

#include <string>
#include <vector>

#include "index/coverage.hpp"

namespace hyperslab {

/// The blocks that share a face with a box, those with the largest share first.
std::vector<std::size_t> blocks_beside(const BlockTable& table, const Box& box);

/// "block 7 (writer rank 2) at [0:4, 8:12]"
std::string describe_block(const BlockTable& table, std::size_t block);

}  // namespace hyperslab
