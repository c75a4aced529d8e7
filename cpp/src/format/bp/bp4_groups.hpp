// The group index of BP3 and BP4: which rank wrote where in which step.
#pragma once

#include <cstdint>
#include <vector>

#include "system/cursor.hpp"

namespace hyperslab::bp {

/// What one rank wrote in one go.
struct ProcessGroup {
    /// From 1.
    std::uint32_t step_number = 0;
    std::uint32_t rank = 0;
    /// In a subfile that the entry does not name.
    std::uint64_t offset = 0;
    bool column_major = false;
};

std::vector<ProcessGroup> read_group_index(Cursor index);

/// Finds a block's writer, which the variable index does not record, from where the block lies.
class WriterMap {
   public:
    WriterMap() = default;
    /// From the groups of one step. Ranks share subfiles in rank order.
    WriterMap(std::vector<ProcessGroup> groups, std::uint64_t subfile_count);

    /// `BlockRecord::unknown_writer` if the groups could not be matched with the subfiles.
    [[nodiscard]] std::int32_t writer(std::uint64_t subfile, std::uint64_t offset) const;
    /// The same without an offset: known only if the subfile has one writer.
    [[nodiscard]] std::int32_t only_writer(std::uint64_t subfile) const;

   private:
    struct Start {
        std::pair<std::uint64_t, std::uint64_t> place;  ///< subfile and offset
        std::int32_t rank;
    };
    /// Rising.
    std::vector<Start> starts_;
};

}  // namespace hyperslab::bp
