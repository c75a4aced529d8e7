#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace hyperslab {

using Bytes = std::vector<std::byte>;
using BytesView = std::span<const std::byte>;
using MutableBytesView = std::span<std::byte>;

}  // namespace hyperslab
