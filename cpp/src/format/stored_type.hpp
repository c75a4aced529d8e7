// Types of which a `DataType` tells too little, and cells of such types.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab {

struct StoredType;
using StoredTypePtr = std::shared_ptr<const StoredType>;

struct StoredType {
    enum class Kind : std::uint8_t {
        plain,        ///< what `stored` says
        enumeration,  ///< integers of `base` that have names
        record,       ///< `members`
        array,        ///< cells of `base` in `shape`
        string,       ///< text of varying length
        sequence,     ///< a varying number of cells of `base`
        reference,    ///< the id of an object
    };
    /// What follows text that is shorter than its cell.
    enum class Padding : std::uint8_t { zeros, one_zero, spaces };
    struct Member {
        std::string name;
        /// In a record. In an enumeration, that of its value in `values`.
        std::size_t offset;
        StoredTypePtr type{};
    };

    Kind kind = Kind::plain;
    /// As a table has it.
    DataType stored{};
    std::vector<Member> members{};
    StoredTypePtr base{};
    Extents shape{};
    Bytes values{};
    /// What the writer calls opaque cells.
    std::string tag{};
    bool is_utf8 = false;
    Padding padding = Padding::zeros;
    /// The bits that an integer uses, if it does not use all.
    unsigned first_bit = 0;
    unsigned bit_count = 0;

    // These hold if they do for any part of the type.
    /// The stored bytes are not the cells yet; see `Cells`.
    bool needs_conversion = false;
    /// It has strings or sequences.
    bool varies = false;
    /// Only the format's own library gives its values.
    bool declined = false;

    [[nodiscard]] bool is_text() const {
        return kind == Kind::string || stored.kind == DataType::Kind::text;
    }
};

/// Makes `Cells::bytes` of stored ones, in place, for a type that does not vary.
void convert_fixed(const StoredType& type, MutableBytesView cells);

/// Converted cells. They have the stored layout, with text padded by zeros and integers in all
/// their bits. A string or sequence starts with a `std::uint64_t`, which is its place in `parts`.
struct Cells {
    StoredTypePtr type;
    /// None where the writer has stored a type, but no value.
    std::optional<Extents> shape;
    Bytes bytes;
    /// Characters, or converted cells of a sequence's base.
    std::vector<BytesView> parts{};
    /// Of the memory of `parts`.
    std::vector<std::shared_ptr<const void>> owners{};

    /// Cells that name one large object share its part, or a small file could fill the memory.
    [[nodiscard]] static bool may_be_shared(const StoredType& type, std::size_t part_bytes) {
        return part_bytes > 256 || type.base->needs_conversion;
    }
    [[nodiscard]] static std::size_t place_of_part(const std::byte* cell);
    /// That of a cell of fixed or varying length, up to its padding.
    [[nodiscard]] std::string_view text(const StoredType& stored_type, const std::byte* cell) const;
    /// That of each cell, or of each element of an array type. Empty unless they are text.
    [[nodiscard]] std::vector<std::string> texts() const;
};

}  // namespace hyperslab
