// The fields of HDF5's structures, whose widths each file chooses.
#pragma once

#include "system/cursor.hpp"

namespace hyperslab::hdf5 {

/// A position counted from the superblock, which a user block may precede.
using Address = std::uint64_t;
inline constexpr Address no_address = UINT64_MAX;
inline constexpr std::uint64_t unlimited = UINT64_MAX;

struct Widths {
    std::uint8_t address_bytes = 8;
    std::uint8_t length_bytes = 8;
};

/// The fewest bytes that hold a number.
inline std::size_t bytes_to_hold(std::uint64_t number) {
    return (static_cast<std::size_t>(std::bit_width(number | 1)) + 7) / 8;
}

[[noreturn, gnu::cold]] inline void fail_damaged(std::string_view what, std::uint64_t offset,
                                                 std::string_view fault) {
    throw CorruptFileError(concat("the file is damaged: ", what, " at byte ", offset, " ", fault));
}

/// Its errors name the structure and its place in the file.
class Fields : public Cursor {
   public:
    Fields(BytesView bytes, std::string_view what, std::uint64_t offset, Widths widths)
        : Cursor(bytes, what, std::endian::little, offset), widths_(widths) {}

    [[nodiscard]] Widths widths() const { return widths_; }
    Fields part(std::uint64_t count, std::string_view what) {
        const std::uint64_t offset = origin() + position();
        return {take(count), what, offset, widths_};
    }

    /// Of up to 8 bytes.
    std::uint64_t number(std::size_t size_bytes) {
        if (size_bytes == 8) return u64();
        if (size_bytes > 8) damaged("has a number of more than 8 bytes");
        std::uint64_t value = 0;
        for (std::size_t i = 0; i < size_bytes; ++i) value |= std::uint64_t{u8()} << 8 * i;
        return value;
    }
    /// The same, where all bits set mean `no_address` or `unlimited`.
    std::uint64_t number_or_none(std::size_t size_bytes) {
        const std::uint64_t value = number(size_bytes);
        return size_bytes < 8 && value + 1 == std::uint64_t{1} << 8 * size_bytes ? UINT64_MAX
                                                                                 : value;
    }
    Address address() { return number_or_none(widths_.address_bytes); }
    std::uint64_t length() { return number(widths_.length_bytes); }

    /// Text that ends with a zero byte, and is padded to a multiple of `unit_bytes`.
    std::string_view c_text(std::size_t unit_bytes = 1) {
        const std::size_t length = Cursor(*this).text(remaining()).find('\0');
        if (length == std::string_view::npos) damaged("has a name without an end");
        return text((length / unit_bytes + 1) * unit_bytes).substr(0, length);
    }

    /// Throws unless the next byte is in this range.
    unsigned version(unsigned first, unsigned last) {
        const unsigned found = u8();
        if (found < first || found > last) damaged(concat("has the unknown version ", found));
        return found;
    }
    [[noreturn]] void damaged(std::string_view fault) const {
        fail_damaged(what(), origin(), fault);
    }

   private:
    Widths widths_;
};

inline std::string_view until_zero(std::string_view text) {
    return text.substr(0, text.find('\0'));
}

}  // namespace hyperslab::hdf5
