// Decoding shared blocks and moving their cells between ranks, in rounds of bounded size.
#pragma once

#include <functional>
#include <vector>

#include "collective/exchange_plan.hpp"
#include "geometry/pick_view.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// A box of a decoded block, in borrowed memory without gaps.
struct DecodedView {
    std::uint32_t block;
    BoxView box;
    std::byte* data;

    /// The cells of a non-empty box of picks, which must lie within `box`.
    [[nodiscard]] PickView view(const BlockTable& table, const Selection& selection,
                                BoxView picks) const;
};

/// Carries out the transfers. Each cell that this rank is to get goes to `deliver` once, on any
/// thread. Collective; fails as `fail_together` does.
void exchange_blocks(const Communicator& comm, const BlockTable& table,
                     const std::vector<Transfer>& transfers, int threads,
                     const std::function<void(const DecodedView&)>& deliver);

}  // namespace hyperslab
