// What the library needs of MPI. It is an interface so that one binary works with any MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// A group of ranks. All but `rank`, `size` and `ranks_on_node` are collective. The library calls
/// them only on the thread that called it, so MPI_THREAD_FUNNELED is enough.
class Communicator {
   public:
    /// The library splits its messages so that no buffer of one call is longer.
    static constexpr std::size_t max_message_bytes = std::size_t{1} << 30;
    enum class Reduction : std::uint8_t { minimum, sum };

    Communicator() = default;
    Communicator(const Communicator&) = delete;
    Communicator& operator=(const Communicator&) = delete;
    virtual ~Communicator() = default;

    [[nodiscard]] virtual int rank() const = 0;
    [[nodiscard]] virtual int size() const = 0;
    /// How many of the ranks share this node's CPUs.
    [[nodiscard]] virtual int ranks_on_node() const { return 1; }

    virtual void broadcast(MutableBytesView data, int root) const = 0;
    /// In place, number by number.
    virtual void all_reduce(std::span<std::int64_t> numbers, Reduction reduction) const = 0;
    /// `own` has the same length on every rank.
    virtual void all_gather(BytesView own, MutableBytesView gathered) const = 0;
    /// Both buffers hold one message per rank, back to back, of the given lengths.
    virtual void all_to_all(BytesView sent, std::span<const int> sent_bytes,
                            MutableBytesView received,
                            std::span<const int> received_bytes) const = 0;
};

/// The one rank of a program without MPI.
std::shared_ptr<const Communicator> serial_communicator();

}  // namespace hyperslab
