// Variables that a rank lists in a step though only others have written them.
//
// ADIOS2, reading step by step, keeps a pointer to rank 0's shape of an array, and remembers where
// each rank's record last had a variable. A rank that stays silent would leave both stale.
#pragma once

#include "format/bp/write/step.hpp"
#include "hyperslab/communicator.hpp"

namespace hyperslab::bp {

/// Arrays without blocks, and copies of values: those that this rank `has_listed` in an earlier
/// step, and on rank 0 all global arrays. Collective.
StepToWrite stand_ins(const Communicator& comm, const StepToWrite& own,
                      const std::function<bool(const std::string&)>& has_listed);

}  // namespace hyperslab::bp
