// Streaming an array through a reduction, across threads and ranks, in bounded memory.
#pragma once

#include <functional>

#include "hyperslab/communicator.hpp"
#include "hyperslab/options.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// Takes in cells of one type.
class Reducer {
   public:
    /// Threads work on this many tiles between two calls of `settle`.
    static constexpr std::size_t slots = 256;

    /// Throws std::invalid_argument unless the cells are real numbers.
    explicit Reducer(const DataType& type);
    Reducer(const Reducer&) = delete;
    Reducer& operator=(const Reducer&) = delete;
    virtual ~Reducer() = default;

    [[nodiscard]] const DataType& type() const { return type_; }
    /// Counts each cell `repeats` times, and may change `cells`. Calls for different slots may run
    /// concurrently.
    void add(std::size_t slot, MutableBytesView cells, Index repeats = 1);
    /// Folds the slots into the result in their order, so that threads cannot change its rounding.
    virtual void settle() {}
    /// Makes the result that of all ranks, and the same on all. Collective.
    virtual void combine(const Communicator& comm) = 0;

   private:
    /// The cells are in this machine's byte order.
    virtual void add_native(std::size_t slot, BytesView cells, Index repeats) = 0;

    DataType type_;
};

struct ReduceOptions {
    ReadOptions read;
    /// Gaps count for nothing, rather than as the fill value.
    bool skip_gaps = false;
    /// Told now and then how many bytes of this rank's share are done, and of how many.
    std::function<void(double done_bytes, double total_bytes)> progress;
};

/// Gives `reducer` each selected cell once, or for a local array all cells of all blocks, and
/// combines it. Returns the same warnings on all ranks. Collective; fails as `fail_together` does.
[[nodiscard]] Warnings reduce(const Communicator& comm, const TablePtr& table,
                              const Selection& selection, const ReduceOptions& options,
                              Reducer& reducer);

}  // namespace hyperslab
