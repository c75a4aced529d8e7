// The variable and attribute indices of BP3 and BP4: entries, their sets, and the sets' items.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "format/bp/contents.hpp"
#include "format/bp/header.hpp"
#include "format/bp/stored_block.hpp"
#include "system/cursor.hpp"

namespace hyperslab::bp {

/// One name in an index. Each of its sets is a block, or one definition of an attribute.
struct IndexEntry {
    std::uint32_t member_id;
    std::string_view group;
    std::string name;
    std::uint8_t type_code;
    Cursor sets;
    /// Of the sets, in the cursor that the entry was read from.
    std::size_t sets_position;
};

IndexEntry read_entry(Cursor& index, const Header& header);
/// The items of the next set.
Cursor read_set(Cursor& sets);

/// Decodes the sets of one variable's entry.
class BlockDecoder {
   public:
    BlockDecoder(const Header& header, std::uint8_t type_code, bool column_major);

    /// The block is overwritten by the next call. One whose shape is all zeros comes out as a
    /// local array, although it may belong to a global array without cells.
    StoredBlock& decode(Cursor items);
    /// Of the last block, from 1; 0 if it has none.
    [[nodiscard]] std::uint32_t step_number() const { return step_number_; }

   private:
    /// Returns false if the rest of the set cannot be parsed.
    bool read_item(Cursor& items);
    void read_dimensions(Cursor& items);
    void read_extremes(Cursor& items);
    void read_operator(Cursor& items);
    void drop_time_axis();
    void classify();

    const Header& header_;
    DataType type_;
    bool entry_has_extremes_;
    StoredBlock block_;
    Filter filter_;
    std::uint32_t step_number_ = 0;
    std::uint32_t statistics_mask_ = 0;
    bool has_value_ = false;
    bool has_extremes_ = false;
};

struct AttributeSet {
    std::uint32_t step_number = 0;
    std::optional<AttributeValue> value;
    /// In ADIOS 1, an attribute may stand for the variable with this member id.
    std::optional<std::uint32_t> variable;
};

AttributeSet read_attribute_set(Cursor items, std::uint8_t type_code);

}  // namespace hyperslab::bp
