#include "format/bp/ffs.hpp"

#include <algorithm>

#include "format/bp/element_type.hpp"
#include "format/bp/limits.hpp"

namespace hyperslab::bp::ffs {
namespace {

constexpr std::size_t field_entry_bytes = 16;

std::string_view as_text(BytesView bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool has_pointers(const Structure& structure) {
    for (std::size_t number = 0; number < structure.field_count(); ++number) {
        const std::string_view type = structure.field(number).type;
        if (type == "string" || type.find('[') != std::string_view::npos) return true;
    }
    return false;
}

}  // namespace

Structure::Structure(BytesView bytes) : bytes_(bytes) {
    Cursor head(bytes, "mmd.0");
    head.seek(3);
    order_ = head.u8() == 0 ? std::endian::little : std::endian::big;
    Cursor cursor(bytes, "mmd.0", order_);
    cursor.seek(4);
    name_ = text_at(cursor.u32());
    field_count_ = cursor.u32();
    cursor.seek(16);
    pointer_bytes_ = cursor.u8();
    table_offset_ = cursor.u8();
    cursor.seek(table_offset_ + field_count_ * field_entry_bytes);
    if (pointer_bytes_ != 4 && pointer_bytes_ != 8) {
        throw CorruptFileError(concat("mmd.0 is damaged: pointers of ", pointer_bytes_, " bytes"));
    }
}

std::string_view Structure::text_at(std::size_t offset) const {
    // A field's name is a variable's with a prefix, which can hold an expression.
    const std::string_view rest =
        as_text(bytes_).substr(std::min(offset, bytes_.size()), 2 * max_name_bytes);
    const std::size_t length = rest.find('\0');
    if (length == std::string_view::npos) {
        throw CorruptFileError("mmd.0 is damaged: a name has no end");
    }
    return rest.substr(0, length);
}

Field Structure::field(std::size_t number) const {
    if (number >= field_count_) {
        throw CorruptFileError(concat("mmd.0 is damaged: ", name_, " has too few fields"));
    }
    Cursor cursor(bytes_, "mmd.0", order_);
    cursor.seek(table_offset_ + number * field_entry_bytes);
    Field field;
    field.name = text_at(cursor.u32());
    field.type = text_at(cursor.u32());
    field.place.size_bytes = cursor.u32();
    field.place.offset = cursor.u32();
    return field;
}

std::optional<Place> Structure::find(std::string_view name) const {
    // The structures that are searched by name have about ten fields.
    constexpr std::size_t most_fields = 64;
    for (std::size_t number = 0; number < std::min(field_count_, most_fields); ++number) {
        if (const Field candidate = field(number); candidate.name == name) return candidate.place;
    }
    return std::nullopt;
}

Place Structure::place(std::string_view name) const {
    if (const auto found = find(name)) return *found;
    throw CorruptFileError(concat("mmd.0 is damaged: ", name_, " lacks the field ", name));
}

DataType Structure::element_type(const Field& field) const {
    using enum DataType::Kind;
    const std::string_view type = field.type.substr(0, field.type.find('['));
    const std::size_t size = field.place.size_bytes;
    if (size == 0 || size > max_element_bytes) {
        throw CorruptFileError(concat("mmd.0 is damaged: a field has ", size, " bytes"));
    }
    if (type == "string") return string_type;
    if (type == "float") return real_type(size, order_);
    if (std::has_single_bit(size) && size <= 8) {
        if (type == "integer" || type == "char") return {signed_integer, size};
        if (type == "unsigned integer") return {unsigned_integer, size};
    }
    if ((type == "complex4" && size == 8) || (type == "complex8" && size == 16)) {
        return {complex, size};
    }
    return {opaque, size};
}

Descriptor::Descriptor(BytesView bytes) : bytes_(bytes.begin(), bytes.end()) {
    Cursor cursor(bytes_, "mmd.0", std::endian::big);
    cursor.seek(3);
    version_ = cursor.u8();
    if (version_ != 1 && version_ != 2) {
        throw UnsupportedError(concat("mmd.0 has a descriptor of version ", version_,
                                      "; versions 1 and 2 can be read"));
    }
    const std::size_t count = std::size_t{1} + cursor.u8();
    cursor.seek(8);
    while (structures_.size() < count) {
        Cursor head = cursor;
        const std::size_t low = head.u16();
        head.skip(22);
        structures_.emplace_back(cursor.take(low + (std::size_t{head.u16()} << 16)));
    }
    if (version_ == 2 && has_pointers(top())) body_offset_ = 24;
}

const Structure& Descriptor::structure(std::string_view name) const {
    const auto found = std::ranges::find(structures_, name, &Structure::name);
    if (found == structures_.end()) {
        throw CorruptFileError(concat("mmd.0 is damaged: it lacks the structure ", name));
    }
    return *found;
}

std::optional<std::pair<std::string_view, BytesView>> read_entry(Cursor& file) {
    if (file.remaining() < 16) return std::nullopt;
    const std::uint64_t id_length = file.u64();
    const std::uint64_t length = file.u64();
    if (id_length > file.remaining() || length > file.remaining() - id_length) return std::nullopt;
    return {{file.text(id_length), file.take(length)}};
}

void Descriptors::scan(BytesView file, std::endian order) {
    Cursor cursor(file, "mmd.0", order);
    cursor.seek(scanned_bytes_);
    while (const auto entry = read_entry(cursor)) {
        by_id_.try_emplace(std::string(entry->first), entry->second);
        scanned_bytes_ = cursor.position();
    }
}

const Descriptor* Descriptors::find(std::string_view id) const {
    const auto found = by_id_.find(id);
    return found == by_id_.end() ? nullptr : &found->second;
}

const Descriptor& Descriptors::of_record(Excerpt& excerpt, std::uint64_t offset) const {
    if (const Descriptor* found = find(as_text(excerpt.bytes(offset, id_bytes)))) return *found;
    throw CutShortError("mmd.0 is truncated or damaged: it does not describe a record of md.0");
}

Record::Record(const Descriptor& descriptor, Excerpt& excerpt, std::uint64_t offset,
               std::uint64_t size_bytes)
    : top_(descriptor.top()),
      excerpt_(excerpt),
      offset_(offset + descriptor.body_offset()),
      size_(size_bytes - descriptor.body_offset()) {
    if (size_bytes < descriptor.body_offset()) {
        throw CorruptFileError(concat("md.0 is damaged: a record has only ", size_bytes, " bytes"));
    }
}

BytesView Record::bytes(std::uint64_t offset, std::uint64_t count,
                        std::uint64_t element_bytes) const {
    std::uint64_t total = 0;
    if (element_bytes == 0 || __builtin_mul_overflow(count, element_bytes, &total) ||
        offset > size_ || total > size_ - offset) {
        throw CorruptFileError(concat("md.0 is damaged: ", count, " elements of ", element_bytes,
                                      " bytes at offset ", offset, " do not fit a record of ",
                                      size_, " bytes"));
    }
    return excerpt_.bytes(offset_ + offset, total);
}

std::uint64_t Record::number(std::uint64_t base, Place place) const {
    Cursor cursor(bytes(base + place.offset, 1, place.size_bytes), "md.0", top_.order());
    return read_number(cursor, place.size_bytes);
}

std::uint64_t Record::pointer(std::uint64_t base, Place place) const {
    return number(base, {place.offset, static_cast<std::uint32_t>(top_.pointer_bytes())});
}

Cursor Record::array(std::uint64_t pointer, std::uint64_t count,
                     std::uint64_t element_bytes) const {
    if (count == 0) return {{}, "md.0", top_.order()};
    if (pointer == 0) throw CorruptFileError("md.0 is damaged: a record lacks one of its arrays");
    return {bytes(pointer, count, element_bytes), "md.0", top_.order()};
}

std::string_view Record::string(std::uint64_t base, Place place) const {
    const std::uint64_t start = pointer(base, place);
    if (start == 0) return {};
    const std::uint64_t available = size_ - std::min(start, size_);
    for (std::uint64_t tried = 256;; tried *= 4) {
        const std::string_view text = as_text(bytes(start, std::min(tried, available), 1));
        if (const auto length = text.find('\0'); length != std::string_view::npos) {
            return text.substr(0, length);
        }
        if (tried >= available) throw CorruptFileError("md.0 is damaged: a string has no end");
    }
}

}  // namespace hyperslab::bp::ffs
