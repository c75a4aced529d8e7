// A variable's type and shape in one step, worked out from its blocks.
#pragma once

#include <optional>
#include <vector>

#include "format/bp/stored_block.hpp"

namespace hyperslab::bp {

struct Summary {
    Kind kind = Kind::global_array;
    /// Strings are text of the length of the longest.
    DataType type;
    /// Of a struct, if the dataset describes it.
    std::vector<Field> members;
    /// In C order. Zeros for a local array.
    Extents shape;
    /// Of a joined array.
    std::size_t joined_axis = 0;
};

/// Copies the numbers of a block's axes, in C order. Throws CorruptFileError past `max_extent`.
void to_extents(const Axes& axes, const StoredBlock& block, Index* extents);

class Describer {
   public:
    /// Returns whether later blocks can change the result. Throws UnsupportedError if the block is
    /// of another kind, type or number of axes than the first.
    bool add(const StoredBlock& block);
    /// All but the extents and the length of strings is final after the first block.
    [[nodiscard]] const Summary& so_far() const { return result_; }
    /// Throws CorruptFileError if there was no block.
    Summary finish() &&;

   private:
    void add_joined(const StoredBlock& block);

    Summary result_;
    Index blocks_ = 0;
    Index joined_cells_ = 0;
};

}  // namespace hyperslab::bp
