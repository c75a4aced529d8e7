#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "hyperslab/bytes.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab {

/// Reads fields from untrusted bytes. Anything past the end throws CorruptFileError.
class Cursor {
   public:
    static constexpr std::uint64_t nowhere = UINT64_MAX;

    /// `what` names the bytes in messages, and must outlive the cursor. `origin` is their place in
    /// the file.
    Cursor(BytesView bytes, std::string_view what, std::endian order = std::endian::little,
           std::uint64_t origin = nowhere)
        : bytes_(bytes), what_(what), order_(order), origin_(origin) {}

    [[nodiscard]] std::string_view what() const { return what_; }
    [[nodiscard]] std::uint64_t origin() const { return origin_; }
    [[nodiscard]] std::size_t position() const { return position_; }
    [[nodiscard]] std::size_t remaining() const { return bytes_.size() - position_; }
    [[nodiscard]] std::endian order() const { return order_; }

    void seek(std::uint64_t position) {
        if (position > bytes_.size()) fail(position);
        position_ = position;
    }
    void skip(std::uint64_t count) { take(count); }
    BytesView take(std::uint64_t count) {
        if (count > remaining()) fail(position_ + std::min(count, UINT64_MAX - position_));
        const BytesView taken = bytes_.subspan(position_, count);
        position_ += count;
        return taken;
    }
    /// The next `count` bytes as a cursor of their own.
    Cursor part(std::uint64_t count) { return {take(count), what_, order_}; }
    std::string_view text(std::uint64_t length) {
        return {reinterpret_cast<const char*>(take(length).data()), length};
    }

    template <class Number>
    Number read() {
        std::byte raw[sizeof(Number)];
        std::memcpy(raw, take(sizeof raw).data(), sizeof raw);
        if (order_ != std::endian::native) std::ranges::reverse(raw);
        return std::bit_cast<Number>(raw);
    }
    std::uint8_t u8() { return read<std::uint8_t>(); }
    std::uint16_t u16() { return read<std::uint16_t>(); }
    std::uint32_t u32() { return read<std::uint32_t>(); }
    std::uint64_t u64() { return read<std::uint64_t>(); }

   private:
    [[noreturn, gnu::cold, gnu::noinline]] void fail(std::uint64_t needed) const {
        throw CorruptFileError(concat(what_, origin_ == nowhere ? "" : concat(" at byte ", origin_),
                                      " is truncated or damaged: a field ends at byte ", needed,
                                      " of a structure of ", bytes_.size(), " bytes"));
    }

    BytesView bytes_;
    std::string_view what_;
    std::endian order_;
    std::uint64_t origin_;
    std::size_t position_ = 0;
};

}  // namespace hyperslab
