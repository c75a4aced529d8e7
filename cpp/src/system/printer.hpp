#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// Writes fields into bytes that the caller has made large enough: the opposite of `Cursor`.
class Printer {
   public:
    explicit Printer(MutableBytesView room, std::endian order = std::endian::native)
        : room_(room), order_(order) {}

    [[nodiscard]] std::size_t position() const { return position_; }
    [[nodiscard]] MutableBytesView written() const { return room_.first(position_); }
    [[nodiscard]] MutableBytesView rest() const { return room_.subspan(position_); }

    /// The next bytes, for the caller to fill.
    MutableBytesView skip(std::size_t size_bytes) {
        position_ += size_bytes;
        return written().last(size_bytes);
    }
    void bytes(BytesView content) { std::ranges::copy(content, skip(content.size()).data()); }
    void text(std::string_view content) { bytes(std::as_bytes(std::span(content))); }
    template <class Number>
    void number(std::type_identity_t<Number> value) {
        const MutableBytesView field = skip(sizeof value);
        std::memcpy(field.data(), &value, sizeof value);
        if (order_ != std::endian::native) std::ranges::reverse(field);
    }
    void u8(std::uint64_t value) { number<std::uint8_t>(value); }
    void u16(std::uint64_t value) { number<std::uint16_t>(value); }
    void u32(std::uint64_t value) { number<std::uint32_t>(value); }
    void u64(std::uint64_t value) { number<std::uint64_t>(value); }

   private:
    MutableBytesView room_;
    std::endian order_;
    std::size_t position_ = 0;
};

}  // namespace hyperslab
