#include "format/stored_type.hpp"

#include "number/dispatch.hpp"

namespace hyperslab {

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
