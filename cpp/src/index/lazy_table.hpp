// Tables whose blocks are looked up on demand, so that one row costs one row.
#pragma once

#include "index/block_table.hpp"

namespace hyperslab {

/// Thread-safe.
class BlockFinder {
   public:
    BlockFinder() = default;
    BlockFinder(const BlockFinder&) = delete;
    BlockFinder& operator=(const BlockFinder&) = delete;
    virtual ~BlockFinder() = default;

    /// A new table with at least the blocks that hold a selected cell, in the file's order.
    [[nodiscard]] virtual std::shared_ptr<BlockTable> find(const Selection& selection) const = 0;

   private:
    friend bool has_whole(const BlockTable& table);
    friend TablePtr whole_table(const TablePtr& table);
    friend TablePtr table_for(const TablePtr& table, const Selection& selection);
    /// Under `fork_lock`.
    mutable TablePtr whole_;
};

/// `model` has no blocks, and says all else about the array.
TablePtr lazy_table(BlockTable model, std::shared_ptr<const BlockFinder> finder);

/// With all blocks. It is built once, and only if `table` lacks some.
TablePtr whole_table(const TablePtr& table);
/// Whether that has nothing to look up.
bool has_whole(const BlockTable& table);
/// With the blocks that a selection needs. Throws std::out_of_range if that is outside the array.
TablePtr table_for(const TablePtr& table, const Selection& selection);

}  // namespace hyperslab
