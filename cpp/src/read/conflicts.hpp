#pragma once

#include "geometry/copy.hpp"
#include "index/coverage.hpp"

namespace hyperslab {

/// Reads the overlaps in bounded memory, and counts the selected cells in which any two blocks
/// differ. If `flags` is not null, it has a cleared byte per selected cell, and those cells get 1.
Index count_conflicts(const Coverage& coverage, int threads, const ArrayView* flags = nullptr);

}  // namespace hyperslab
