#include "format/stored_type.hpp"

#include <algorithm>
#include <bit>

#include "number/dispatch.hpp"

namespace hyperslab {
namespace {

void pad_with_zeros(const StoredType& type, MutableBytesView cell) {
    auto end = cell.end();
    if (type.padding == StoredType::Padding::one_zero) {
        end = std::ranges::find(cell, std::byte{0});
    } else {
        while (end != cell.begin() && end[-1] == std::byte{' '}) --end;
    }
    std::fill(end, cell.end(), std::byte{0});
}

void widen_integer(const StoredType& type, MutableBytesView cell) {
    const bool is_big = type.stored.swapped == (std::endian::native == std::endian::little);
    if (is_big) std::ranges::reverse(cell);
    std::uint64_t raised = 0;
    for (std::size_t i = 0; i < cell.size(); ++i) {
        raised |= std::to_integer<std::uint64_t>(cell[i]) << 8 * i;
    }
    raised <<= 64 - type.first_bit - type.bit_count;
    const unsigned unused_bits = 64 - type.bit_count;
    const std::uint64_t value = type.stored.kind == DataType::Kind::signed_integer
                                    ? static_cast<std::int64_t>(raised) >> unused_bits
                                    : raised >> unused_bits;
    for (std::size_t i = 0; i < cell.size(); ++i) cell[i] = static_cast<std::byte>(value >> 8 * i);
    if (is_big) std::ranges::reverse(cell);
}

}  // namespace

void convert_fixed(const StoredType& type, MutableBytesView cells) {
    if (!type.needs_conversion) return;
    if (type.kind == StoredType::Kind::array) return convert_fixed(*type.base, cells);
    for (; !cells.empty(); cells = cells.subspan(type.stored.size_bytes)) {
        const MutableBytesView cell = cells.first(type.stored.size_bytes);
        for (const auto& [name, offset, member] : type.members) {
            convert_fixed(*member, cell.subspan(offset, member->stored.size_bytes));
        }
        if (type.bit_count > 0) widen_integer(type, cell);
        if (type.padding != StoredType::Padding::zeros) pad_with_zeros(type, cell);
    }
}

std::size_t Cells::place_of_part(const std::byte* cell) {
    return load_number<std::uint64_t>({cell, sizeof(std::uint64_t)}, 0);
}

std::string_view Cells::text(const StoredType& stored_type, const std::byte* cell) const {
    const bool varies = stored_type.kind == StoredType::Kind::string;
    const BytesView characters =
        varies ? parts[place_of_part(cell)] : BytesView(cell, stored_type.stored.size_bytes);
    const std::string_view text(reinterpret_cast<const char*>(characters.data()),
                                characters.size());
    return text.substr(0, varies ? text.find('\0') : text.find_last_not_of('\0') + 1);
}

std::vector<std::string> Cells::texts() const {
    const StoredType& own = type->kind == StoredType::Kind::array ? *type->base : *type;
    std::vector<std::string> found;
    for (std::size_t at = 0; own.is_text() && at < bytes.size(); at += own.stored.size_bytes) {
        found.emplace_back(text(own, &bytes[at]));
    }
    return found;
}

}  // namespace hyperslab
