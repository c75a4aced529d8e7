#include "collective/exchange_plan.hpp"

#include <algorithm>
#include <map>

#include "comm/messages.hpp"

namespace hyperslab {
namespace {

struct Claim {
    int rank;
    bool repeated;
    Box box;
};
using Claims = std::vector<Claim>;

std::map<std::uint32_t, Claims> collect_claims(const Communicator& comm,
                                               const std::vector<Need>& needs, std::size_t axes) {
    std::vector<Bytes> outgoing(comm.size());
    for (const Need& need : needs) {
        Bytes& message = outgoing[need.block % outgoing.size()];
        put(message, need.block);
        put(message, need.repeated);
        put_box(message, Corners(need.box).view());
    }
    const std::vector<Bytes> incoming = trade(comm, outgoing);
    std::map<std::uint32_t, Claims> claims;
    for (int rank = 0; rank < comm.size(); ++rank) {
        for (Cursor message = open_message(incoming[rank]); message.remaining() > 0;) {
            Claims& of_block = claims[message.u32()];
            const bool repeated = message.u8() != 0;
            of_block.push_back({rank, repeated, take_box(message, axes).view().box()});
        }
    }
    return claims;
}

/// The least loaded of the ranks that keep much of the block, so that little has to travel. Homes
/// break ties differently, or all would choose the same rank.
int choose_decoder(const Claims& claims, const std::vector<Index>& loads, int home) {
    Index most = 0;
    for (const Claim& claim : claims) most = std::max(most, claim.box.size());
    int decoder = -1;
    for (std::size_t i = 0; i < claims.size(); ++i) {
        const Claim& claim = claims[(i + home) % claims.size()];
        if (claim.box.size() <= most / 4) continue;
        if (decoder < 0 || loads[claim.rank] < loads[decoder]) decoder = claim.rank;
    }
    return decoder;
}

void put_transfer(Bytes& message, std::uint32_t block, int decoder, const Claim& claim) {
    put(message, block);
    put(message, decoder);
    put(message, claim.rank);
    put_box(message, Corners(claim.box).view());
}

}  // namespace

std::vector<Transfer> plan_exchange(const Communicator& comm, const std::vector<Need>& needs,
                                    std::size_t axes) {
    std::vector<Bytes> outgoing(comm.size());
    std::vector<Index> loads(comm.size());
    for (const auto& [block, claims] : collect_claims(comm, needs, axes)) {
        if (claims.size() == 1 && !claims[0].repeated) continue;
        const int decoder = choose_decoder(claims, loads, comm.rank());
        ++loads[decoder];
        for (const Claim& claim : claims) {
            put_transfer(outgoing[decoder], block, decoder, claim);
            if (claim.rank != decoder) put_transfer(outgoing[claim.rank], block, decoder, claim);
        }
    }

    std::vector<Transfer> transfers;
    for (const Bytes& bytes : trade(comm, outgoing)) {
        for (Cursor message = open_message(bytes); message.remaining() > 0;) {
            // Braces evaluate in order.
            transfers.push_back({message.u32(), message.read<int>(), message.read<int>(),
                                 take_box(message, axes).view().box()});
        }
    }
    std::ranges::stable_sort(transfers, {}, &Transfer::block);
    return transfers;
}

}  // namespace hyperslab
