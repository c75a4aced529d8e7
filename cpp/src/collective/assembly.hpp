#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "collective/block_exchange.hpp"
#include "read/execute.hpp"

namespace hyperslab {

/// Whether a plan takes anything from the block at this place in its state. One that later blocks
/// hide, and that is not compared with them, is of no use.
bool uses_block(const Plan& plan, std::size_t place);
/// False where blocks overlap so much that this rank had better read them all itself.
bool takes_exchanged_blocks(const Plan& plan);

/// One result, put together from the blocks that this rank reads alone and from exchanged ones.
/// Those come in any order, and still the later block wins and disagreements are found.
class Assembly {
   public:
    /// `exchanged` is in rising order. All arguments are borrowed.
    Assembly(const Plan& plan, const ArrayView& out, const ReadOptions& options,
             std::span<const std::uint32_t> exchanged);

    /// Fills the gaps, and reads all blocks but the exchanged ones. This comes first.
    void read_own_blocks();
    /// Thread-safe.
    void deliver(const DecodedView& decoded);
    /// Throws or warns as `Read::into` does about overlaps.
    [[nodiscard]] Warnings finish() const;

   private:
    [[nodiscard]] bool is_exchanged(std::uint32_t block) const {
        return std::ranges::binary_search(exchanged_, block);
    }
    [[nodiscard]] Plan own_plan() const;
    void compare_with_written(const DecodedView& decoded, const PickView& cells, BoxView picks);

    const Plan& plan_;
    const ArrayView& out_;
    const ReadOptions& options_;
    std::span<const std::uint32_t> exchanged_;
    const PickView result_;

    std::mutex overlapping_mutex_;
    /// The picks that have come so far, of the exchanged blocks that overlap others.
    std::map<std::uint32_t, std::vector<Box>> delivered_;
    std::optional<Disagreement> disagreement_;
};

}  // namespace hyperslab
