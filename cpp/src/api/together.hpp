// Making one rank's C++ exception that of all ranks.
#pragma once

#include <functional>
#include <string>

#include "hyperslab/communicator.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Runs `work`. If it throws on any rank, all throw the exception of the lowest such rank, with its
/// number in the message. A CoverageError is found again in `table`. Collective.
void together(const Communicator& comm, const TablePtr& table, const std::function<void()>& work);

/// The message that `write` makes on rank 0, on all ranks. Collective, and fails together.
Bytes from_root(const Communicator& comm, const std::function<void(Bytes&)>& write);

/// Throws std::invalid_argument on all ranks unless all describe the same call. Collective.
void require_same(const Communicator& comm, const std::string& call);

}  // namespace hyperslab
