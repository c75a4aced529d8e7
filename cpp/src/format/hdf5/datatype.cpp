#include "format/hdf5/datatype.hpp"

#include <array>
#include <limits>
#include <set>
#include <utility>

namespace hyperslab::hdf5 {
namespace {

constexpr int max_type_depth = 32;
constexpr std::size_t max_known_types = 64;

/// Makes a type as needy as one of its parts.
void take_traits(StoredType& type, const StoredType& part) {
    type.needs_conversion |= part.needs_conversion;
    type.varies |= part.varies;
    type.declined |= part.declined;
}

bool is_real(const StoredType& type) {
    return type.stored.kind == DataType::Kind::real && !type.declined;
}

StoredType array_of(StoredTypePtr base, Extents shape, Fields& fields) {
    const std::optional<std::uint64_t> size_bytes = size_of(shape, base->stored.size_bytes);
    if (shape.empty() || shape.size() > max_ndim || size_bytes.value_or(0) == 0 ||
        size_bytes > UINT32_MAX) {
        fields.damaged("has an array of an impossible shape");
    }
    StoredType type{.kind = StoredType::Kind::array,
                    .stored = {DataType::Kind::opaque, size_bytes.value_or(0)},
                    .base = std::move(base),
                    .shape = std::move(shape)};
    take_traits(type, *type.base);
    return type;
}

/// Parses one type, and those within it.
class TypeParser {
   public:
    TypeParser(Fields& fields, int depth) : fields_(fields), depth_(depth) {
        if (depth > max_type_depth) throw UnsupportedError("a type is nested too deeply");
        const std::uint32_t head = fields.u32();
        class_ = head & 15;
        version_ = head >> 4 & 15;
        bits_ = head >> 8;
        type_.stored.size_bytes = fields.u32();
        if (version_ == 0 || size_bytes() == 0) fields.damaged("has no version or no size");
        if (version_ > 5) throw UnsupportedError("a type is of an unknown version");
    }

    StoredTypePtr parse() && {
        static constexpr void (TypeParser::* classes[])() = {
            &TypeParser::integer,  &TypeParser::real,      &TypeParser::time,
            &TypeParser::text,     &TypeParser::integer,   &TypeParser::opaque,
            &TypeParser::compound, &TypeParser::reference, &TypeParser::enumeration,
            &TypeParser::varying,  &TypeParser::array,     &TypeParser::complex,
        };
        if (class_ >= std::size(classes)) fields_.damaged("is of no known class");
        const auto parse_class = classes[class_];
        (this->*parse_class)();
        return std::make_shared<const StoredType>(std::move(type_));
    }

   private:
    [[nodiscard]] std::size_t size_bytes() const { return type_.stored.size_bytes; }
    StoredTypePtr part() {
        StoredTypePtr type = TypeParser(fields_, depth_ + 1).parse();
        take_traits(type_, *type);
        return type;
    }
    std::string name() { return std::string(fields_.c_text(version_ < 3 ? 8 : 1)); }
    void take_byte_order() {
        const std::endian order = (bits_ & 1) != 0 ? std::endian::big : std::endian::little;
        type_.stored.swapped = size_bytes() > 1 && order != std::endian::native;
    }

    /// Bit fields too, which have no sign.
    void integer() {
        take_byte_order();
        type_.stored.kind = class_ == 0 && (bits_ & 8) != 0 ? DataType::Kind::signed_integer
                                                            : DataType::Kind::unsigned_integer;
        const unsigned first_bit = fields_.u16();
        const unsigned bit_count = fields_.u16();
        if (bit_count == 0 || first_bit + bit_count > 8 * size_bytes()) {
            fields_.damaged("has an integer whose bits lie outside it");
        }
        if (size_bytes() > 8 || !std::has_single_bit(size_bytes())) return decline();
        if (bit_count == 8 * size_bytes()) return;
        type_.first_bit = first_bit;
        type_.bit_count = bit_count;
        type_.needs_conversion = true;
    }

    /// IEEE's formats, and this machine's long double.
    void real() {
        constexpr unsigned vax_order = 0x40;
        constexpr unsigned implied_leading_bit = 2;
        using LongLimits = std::numeric_limits<long double>;
        take_byte_order();
        type_.stored.kind = DataType::Kind::real;
        const bool is_long = size_bytes() == sizeof(long double);
        const bool is_x87 = is_long && LongLimits::digits == 64;
        const unsigned bit_count = is_x87 ? 80 : 8 * size_bytes();
        const unsigned exponent = bit_count == 16   ? 5
                                  : bit_count == 32 ? 8
                                  : bit_count == 64 ? 11
                                                    : 15;
        const unsigned mantissa = bit_count - 1 - exponent;
        Fields layout = fields_.part(12, fields_.what());
        const bool is_known =
            (size_bytes() == 2 || size_bytes() == 4 || size_bytes() == 8 || is_long) &&
            (bits_ & vax_order) == 0 && (bits_ >> 4 & 3) == (is_x87 ? 0 : implied_leading_bit) &&
            (bits_ >> 8 & 255) == bit_count - 1 && layout.u16() == 0 && layout.u16() == bit_count &&
            layout.u8() == mantissa && layout.u8() == exponent && layout.u8() == 0 &&
            layout.u8() == mantissa && layout.u32() == (1U << (exponent - 1)) - 1;
        if (!is_known) decline();
    }

    void time() {
        fields_.skip(2);
        decline();
    }

    void text() {
        using enum StoredType::Padding;
        if ((bits_ & 15) > 2 || (bits_ >> 4 & 15) > 1) return decline();
        type_.stored.kind = DataType::Kind::text;
        type_.padding = std::array{one_zero, zeros, spaces}[bits_ & 15];
        if (type_.padding == one_zero && size_bytes() == 1) type_.padding = zeros;
        type_.is_utf8 = (bits_ >> 4 & 15) == 1;
        type_.needs_conversion = type_.padding != zeros;
    }

    void opaque() { type_.tag = until_zero(fields_.text(bits_ & 255)); }

    void compound() {
        type_.kind = StoredType::Kind::record;
        for (unsigned i = 0; i < (bits_ & 0xffff); ++i) type_.members.push_back(member());
        std::vector<StoredType::Member> by_offset = type_.members;
        std::ranges::sort(by_offset, {}, &StoredType::Member::offset);
        std::set<std::string_view> names;
        std::size_t end = 0;
        for (const auto& [name, offset, type] : by_offset) {
            if (offset < end) fields_.damaged("has members that overlap");
            if (!names.insert(name).second) fields_.damaged("has two members of one name");
            end = offset + type->stored.size_bytes;
        }
        if (end > size_bytes()) fields_.damaged("has a member that lies outside it");
        // HDF5 lists them so where it must move them.
        if (type_.varies) type_.members = std::move(by_offset);

        // How h5py stores complex numbers.
        const auto& members = type_.members;
        if (members.size() == 2 && members[0].name == "r" && members[1].name == "i" &&
            is_real(*members[0].type) && members[0].type->stored == members[1].type->stored) {
            const DataType half = members[0].type->stored;
            members[1].offset == half.size_bytes ? make_complex(half) : decline();
        }
    }

    StoredType::Member member() {
        StoredType::Member member{name(),
                                  fields_.number(version_ < 3 ? 4 : bytes_to_hold(size_bytes()))};
        Extents shape;
        if (version_ == 1) {
            const unsigned ndim = fields_.u8();
            fields_.skip(11);
            Fields extents = fields_.part(16, fields_.what());
            while (shape.size() < ndim) shape.push_back(extents.u32());
        }
        member.type = part();
        if (!shape.empty()) {
            member.type = std::make_shared<StoredType>(array_of(member.type, shape, fields_));
        }
        return member;
    }

    void reference() {
        decline();
        const bool names_object = (bits_ & 15) == 0;
        if (names_object) type_.kind = StoredType::Kind::reference;
    }

    void enumeration() {
        type_.kind = StoredType::Kind::enumeration;
        type_.base = part();
        const DataType base = type_.base->stored;
        if (base.size_bytes != size_bytes()) fields_.damaged("differs in size from its base");
        for (unsigned i = 0; i < (bits_ & 0xffff); ++i) {
            type_.members.push_back({name(), i * size_bytes()});
        }
        const BytesView values = fields_.take(type_.members.size() * size_bytes());
        type_.values.assign(values.begin(), values.end());
        using enum DataType::Kind;
        if ((base.kind != signed_integer && base.kind != unsigned_integer) ||
            type_.needs_conversion || type_.base->kind != StoredType::Kind::plain) {
            return decline();
        }
        type_.stored = base;

        // How h5py stores booleans.
        const std::size_t low_byte =
            base.swapped == (std::endian::native == std::endian::little) ? size_bytes() - 1 : 0;
        const auto has = [&](std::string_view name, int value) {
            const auto found = std::ranges::find(type_.members, name, &StoredType::Member::name);
            return found != type_.members.end() &&
                   values[found->offset + low_byte] == static_cast<std::byte>(value);
        };
        if (type_.members.size() == 2 && has("FALSE", 0) && has("TRUE", 1)) {
            size_bytes() == 1 ? void(type_ = {.stored = {boolean, 1}}) : decline();
        }
    }

    void varying() {
        const bool is_text = (bits_ & 15) == 1;
        type_.kind = is_text ? StoredType::Kind::string : StoredType::Kind::sequence;
        type_.is_utf8 = is_text && (bits_ >> 8 & 15) == 1;
        type_.base = part();
        type_.varies = type_.needs_conversion = true;
        // A length, and a place in the global heap. Some writers give the size in memory.
        const std::size_t stored_bytes = 8 + fields_.widths().address_bytes;
        if (depth_ == 0) type_.stored.size_bytes = stored_bytes;
        if (size_bytes() != stored_bytes) throw UnsupportedError("a type has a size of its own");
    }

    void array() {
        Extents shape(fields_.u8());
        if (version_ < 3) fields_.skip(3);
        for (Index& extent : shape) extent = fields_.u32();
        if (version_ < 3) fields_.skip(4 * shape.size());  // a permutation that is never used
        const std::size_t declared_bytes = size_bytes();
        type_ = array_of(part(), std::move(shape), fields_);
        if (size_bytes() != declared_bytes) fields_.damaged("differs in size from its cells");
    }

    void complex() {
        constexpr unsigned real_then_imaginary = 1;
        const StoredTypePtr half = part();
        is_real(*half) && (bits_ & 7) == real_then_imaginary ? make_complex(half->stored)
                                                             : decline();
    }

    void make_complex(DataType half) {
        if (half.size_bytes < 4 || size_bytes() != 2 * half.size_bytes) return decline();
        type_ = {.stored = {DataType::Kind::complex, size_bytes(), half.swapped}};
    }
    void decline() {
        type_ = {.stored = {DataType::Kind::opaque, size_bytes()},
                 .varies = type_.varies,
                 .declined = true};
    }

    Fields& fields_;
    int depth_;
    unsigned class_;
    unsigned version_;
    unsigned bits_;
    StoredType type_;
};

}  // namespace

StoredTypePtr Datatypes::parse(Fields message) {
    const std::string_view bytes = Cursor(message).text(message.remaining());
    for (const auto& [known, type] : known_) {
        if (known == bytes) return type;
    }
    StoredTypePtr type = TypeParser(message, 0).parse();
    if (known_.size() == max_known_types) known_.clear();
    known_.emplace_back(bytes, type);
    return type;
}

bool is_same_type(const StoredType& a, const StoredType& b) {
    const auto same_part = [](const StoredTypePtr& one, const StoredTypePtr& other) {
        return one && other ? is_same_type(*one, *other) : one == other;
    };
    const auto same_member = [&](const StoredType::Member& one, const StoredType::Member& other) {
        return one.name == other.name && one.offset == other.offset &&
               same_part(one.type, other.type);
    };
    const auto own = [](const StoredType& type) {
        return std::tie(type.kind, type.stored, type.shape, type.values, type.padding,
                        type.first_bit, type.bit_count);
    };
    return !a.declined && !b.declined && own(a) == own(b) && same_part(a.base, b.base) &&
           std::ranges::equal(a.members, b.members, same_member);
}

Dataspace parse_dataspace(Fields message) {
    constexpr unsigned null_space = 2;
    const unsigned version = message.version(1, 2);
    const std::size_t ndim = message.u8();
    const bool has_limits = (message.u8() & 1) != 0;
    if (version == 1) {
        message.skip(5);
    } else if (message.u8() == null_space) {
        return {};
    }
    if (ndim > max_ndim) message.damaged("has too many axes");
    Extents shape(ndim);
    for (Index& extent : shape) {
        extent = static_cast<Index>(message.length());
        if (extent < 0 || extent > max_extent) message.damaged("has an impossible extent");
    }
    std::vector<std::uint64_t> limits;
    for (std::size_t axis = 0; has_limits && axis < ndim; ++axis) {
        const std::uint64_t limit = message.number_or_none(message.widths().length_bytes);
        if (std::cmp_less(limit, shape[axis])) message.damaged("has an extent beyond its limit");
        if (std::cmp_equal(limit, shape[axis])) continue;
        if (limits.empty()) limits.assign(shape.begin(), shape.end());
        limits[axis] = limit;
    }
    return {std::move(shape), std::move(limits)};
}

std::optional<std::uint64_t> size_of(ExtentsView shape, std::uint64_t cell_bytes) {
    if (std::ranges::count(shape, 0) > 0) return 0;
    for (const Index extent : shape) {
        if (__builtin_mul_overflow(cell_bytes, extent, &cell_bytes)) return std::nullopt;
    }
    return cell_bytes;
}

}  // namespace hyperslab::hdf5
