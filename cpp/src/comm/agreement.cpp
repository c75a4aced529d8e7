#include "comm/agreement.hpp"

#include <array>

#include "comm/messages.hpp"

namespace hyperslab {

bool true_everywhere(const Communicator& comm, const std::function<bool()>& work) {
    if (comm.size() == 1) return work();
    constexpr std::int64_t failed = -1;
    std::int64_t outcome = failed;
    std::exception_ptr failure;
    try {
        outcome = work() ? 1 : 0;
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
    comm.all_reduce({&outcome, 1}, Communicator::Reduction::minimum);
    if (failure) std::rethrow_exception(failure);
    if (outcome == failed) throw PeerFailure();
    return outcome == 1;
}

void fail_together(const Communicator& comm, const std::function<void()>& work) {
    true_everywhere(comm, [&] {
        work();
        return true;
    });
}

std::string rank_prefix(const Communicator& comm) {
    return comm.size() == 1 ? "" : concat("rank ", comm.rank(), ": ");
}

Warnings first_warnings(const Communicator& comm, const Findings& findings) {
    const std::array topics{&findings.gaps, &findings.overlaps};
    std::array<std::int64_t, topics.size()> lowest{};
    for (std::size_t topic = 0; topic < topics.size(); ++topic) {
        lowest[topic] = topics[topic]->empty() ? comm.size() : comm.rank();
    }
    comm.all_reduce(lowest, Communicator::Reduction::minimum);

    Warnings warnings;
    for (std::size_t topic = 0; topic < topics.size(); ++topic) {
        if (lowest[topic] == comm.size()) continue;
        Bytes message;
        if (lowest[topic] == comm.rank()) {
            put_text(message, rank_prefix(comm) + topics[topic]->front());
        }
        broadcast(comm, message, static_cast<int>(lowest[topic]));
        Cursor cursor = open_message(message);
        warnings.push_back(take_text(cursor));
    }
    return warnings;
}

}  // namespace hyperslab
