// The inner loops of arithmetic.
#pragma once

#include <cstddef>
#include <string>

#include "pipeline/numbers.hpp"

namespace hyperslab::pipeline {

/// Both operands are dense and of one type, and the result has that type, or is boolean for a
/// comparison. Integers wrap around. Unary operators ignore `right`. `count` is at most
/// `chunk_cells`.
using Kernel = void (*)(const void* left, const void* right, void* result, std::size_t count);

/// Null if `type` lacks that operator. `type` is neither boolean nor float16.
Kernel find_kernel(const std::string& symbol, Number type);

}  // namespace hyperslab::pipeline
