// Leaving a collective call together. Everything here is collective.
#pragma once

#include <exception>
#include <functional>
#include <string>

#include "hyperslab/communicator.hpp"
#include "hyperslab/options.hpp"

namespace hyperslab {

/// Another rank failed. The language's own layer catches this, and fetches that rank's exception
/// in a form that its users can catch.
class PeerFailure : public std::exception {
   public:
    [[nodiscard]] const char* what() const noexcept override { return "another rank failed"; }
};

/// Runs `work`, which does not communicate, and says whether it returned true on all ranks. If it
/// throws on some rank, that rank throws on and the others throw PeerFailure.
bool true_everywhere(const Communicator& comm, const std::function<bool()>& work);

/// The same, for work without an answer.
void fail_together(const Communicator& comm, const std::function<void()>& work);

/// The start of a message from this rank: "rank 2: ", or nothing if it is alone. Not collective.
std::string rank_prefix(const Communicator& comm);

/// One rank's warnings, by topic.
struct Findings {
    Warnings gaps;
    Warnings overlaps;
};

/// On every rank and for each topic, the first warning of the lowest rank that has one.
Warnings first_warnings(const Communicator& comm, const Findings& findings);

}  // namespace hyperslab
