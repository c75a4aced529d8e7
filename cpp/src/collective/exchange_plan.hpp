// Agreeing on the one rank that decodes each block which is needed more than once.
#pragma once

#include <cstdint>
#include <vector>

#include "geometry/box_list.hpp"
#include "hyperslab/communicator.hpp"

namespace hyperslab {

/// What one rank needs of one block that is not plain.
struct Need {
    std::uint32_t block;
    /// Several of the rank's own segments need it.
    bool repeated;
    Box box;
};

/// A box of a block, on its way from the rank that decodes it to a rank that needs it. They may be
/// the same.
struct Transfer {
    std::uint32_t block;
    int decoder;
    int receiver;
    Box box;
};

/// The transfers in which this rank takes part, by rising block. A block that a single rank needs
/// once has none. Collective. The ranks that need a block meet at a home rank, so no rank learns
/// more than its share of what the others need.
std::vector<Transfer> plan_exchange(const Communicator& comm, const std::vector<Need>& needs,
                                    std::size_t axes);

}  // namespace hyperslab
