#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// What a read does about selected cells that no block holds.
enum class OnGap : std::uint8_t { raise, warn, fill };
/// What a read does where blocks disagree in selected cells. The later block always wins.
enum class OnOverlap : std::uint8_t { warn, raise, last };

struct ReadOptions {
    OnGap on_gap = OnGap::raise;
    OnOverlap on_overlap = OnOverlap::warn;
    /// One cell for the gaps. Empty: the dataset's own fill value, else zeros.
    Bytes fill_value{};
    /// 0: the CPUs that this process may use, shared among the ranks of its node.
    int threads = 0;
};

/// What a read under `OnGap::warn` or `OnOverlap::warn` has to tell the user.
using Warnings = std::vector<std::string>;

}  // namespace hyperslab
