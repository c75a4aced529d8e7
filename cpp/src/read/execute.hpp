// Carries out a plan on the worker threads.
#pragma once

#include <cstdint>
#include <optional>

#include "geometry/copy.hpp"
#include "read/plan.hpp"

namespace hyperslab {

/// Two blocks that hold different bytes for some cell of a box of selection space.
struct Disagreement {
    std::uint32_t loser;
    std::uint32_t winner;
    Box picks;
};

/// Writes every cell of `out`, with `fill` in the gaps. Returns the disagreement with the latest
/// loser, whatever the number of threads. It `is_alone` unless it is one of several reads of a
/// call.
std::optional<Disagreement> execute(const Plan& plan, const ArrayView& out, BytesView fill,
                                    int threads, bool is_alone = false);

}  // namespace hyperslab
