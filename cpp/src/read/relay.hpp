// Decoding shared blocks and moving their cells between ranks, in rounds of bounded size.
#pragma once

#include <functional>
#include <vector>

#include "geometry/pick_view.hpp"
#include "index/block_table.hpp"
#include "read/handovers.hpp"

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

/// Carries out the handovers. Each cell that this rank is to get goes to `deliver` once, on any
/// thread. Collective; fails as `checkpoint` does.
void relay_blocks(const Communicator& comm, const BlockTable& table,
                  const std::vector<Handover>& handovers, int threads,
                  const std::function<void(const DecodedView&)>& deliver);

}  // namespace hyperslab
