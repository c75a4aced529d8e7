#include "format/bp/bp5_attributes.hpp"

#include "format/bp/bp5_field_name.hpp"
#include "format/bp/element_type.hpp"

namespace hyperslab::bp {
namespace {

class AttributeReader {
   public:
    AttributeReader(const ffs::Descriptor& descriptor, const ffs::Record& record, Step step,
                    Contents& contents)
        : descriptor_(descriptor),
          top_(descriptor.top()),
          record_(record),
          step_(step),
          contents_(contents),
          budget_bytes_(4 * record.size()) {}

    /// `GenericAttributes`: an array of numeric attributes and one of strings.
    void read_generic() {
        read_list("PrimAttr", "PrimAttrCount", "PrimAttrs", "TotalElementSize");
        read_list("StrAttr", "StrAttrCount", "StrAttrs", "ElementCount");
    }

    /// `Attributes`: one field for a single value, and two for an array.
    void read_fields() {
        for (std::size_t number = 0; number < top_.field_count(); ++number) {
            const ffs::Field field = top_.field(number);
            if (kind_of_field(field.name) == Kind::global_value) {
                contents_.set_attribute(
                    parse_typed_name(field.name).name, step_,
                    value(top_.element_type(field), false, field.place.offset, 1));
                continue;
            }
            const ffs::Field elements = top_.field(++number);
            contents_.set_attribute(
                without_prefix(elements.name), step_,
                pointed_value(top_.element_type(elements), true, record_.pointer(0, elements.place),
                              record_.number(0, field.place)));
        }
    }

   private:
    void read_list(std::string_view structure, std::string_view count_field,
                   std::string_view list_field, std::string_view length_field) {
        const std::uint64_t count = record_.number(0, top_.place(count_field));
        if (count == 0) return;
        const ffs::Place list = top_.place(list_field);
        const std::uint64_t first = record_.pointer(0, list);
        spend(record_.array(first, count, list.size_bytes).remaining());
        const ffs::Structure& item = descriptor_.structure(structure);
        const ffs::Place name_place = item.place("name");
        const ffs::Place length_place = item.place(length_field);
        const ffs::Place values_place = item.place("Values");

        for (std::uint64_t number = 0; number < count; ++number) {
            const std::uint64_t base = first + number * list.size_bytes;
            const std::string_view name = record_.string(base, name_place);
            spend(name.size());
            if (name.empty()) throw CorruptFileError("md.0 is damaged: an attribute has no name");
            // The first letter is the type code, counted from '0', or from 'B' for an array.
            const bool is_array = name[0] >= 'B';
            const DataType type =
                bp5_type(static_cast<std::uint8_t>(name[0] - (is_array ? 'B' : '0')), top_.order());
            const std::uint64_t length = record_.number(base, length_place);
            contents_.set_attribute(
                name.substr(1), step_,
                numbers_or_strings(type, is_array, record_.pointer(base, values_place), length));
        }
    }

    /// `length` counts strings, or the bytes of numbers.
    AttributeValue numbers_or_strings(DataType type, bool is_array, std::uint64_t pointer,
                                      std::uint64_t length) {
        // The size of a long double is not recorded, and is less than 16 on 32-bit machines.
        const bool long_double = type.kind == DataType::Kind::real && type.size_bytes > 8;
        if (length % type.size_bytes != 0 ||
            (long_double && top_.pointer_bytes() == 4 && length > 0)) {
            type = {DataType::Kind::opaque, length};
        }
        const std::uint64_t count = length / type.size_bytes;
        return pointed_value(type, is_array || count != 1, pointer, count);
    }

    AttributeValue pointed_value(const DataType& type, bool is_array, std::uint64_t pointer,
                                 std::uint64_t count) {
        if (count > 0 && pointer == 0) {
            throw CorruptFileError("md.0 is damaged: an attribute lacks its values");
        }
        return value(type, is_array, pointer, count);
    }

    AttributeValue value(const DataType& type, bool is_array, std::uint64_t offset,
                         std::uint64_t count) {
        AttributeValue value{type, is_array, {}, {}};
        const std::size_t stride = type == string_type ? top_.pointer_bytes() : type.size_bytes;
        const BytesView elements = record_.bytes(offset, count, stride);
        spend(elements.size());
        if (type == string_type) {
            for (std::uint64_t number = 0; number < count; ++number) {
                const std::string_view text = record_.string(offset + number * stride, {});
                spend(text.size());
                value.strings.emplace_back(text);
            }
        } else {
            value.numbers.assign(elements.begin(), elements.end());
            to_native_order(value.numbers, type, top_.order());
        }
        return value;
    }

    /// Pointers that all lead to the same bytes could make a small record fill the memory.
    void spend(std::uint64_t size_bytes) {
        if (size_bytes > budget_bytes_) {
            throw CorruptFileError(
                "md.0 is damaged: attributes claim more than their record holds");
        }
        budget_bytes_ -= size_bytes;
    }

    const ffs::Descriptor& descriptor_;
    const ffs::Structure& top_;
    const ffs::Record& record_;
    Step step_;
    Contents& contents_;
    std::uint64_t budget_bytes_;
};

}  // namespace

void read_bp5_attributes(const ffs::Descriptor& descriptor, const ffs::Record& record, Step step,
                         Contents& contents) {
    AttributeReader reader(descriptor, record, step, contents);
    const std::string_view layout = descriptor.top().name();
    if (layout == "GenericAttributes") {
        reader.read_generic();
    } else if (layout == "Attributes") {
        reader.read_fields();
    } else {
        throw UnsupportedError(concat("mmd.0 has attributes of the unknown layout ", layout));
    }
}

}  // namespace hyperslab::bp
