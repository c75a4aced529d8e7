#include "format/bp/write/records.hpp"

#include "format/bp/element_type.hpp"

namespace hyperslab::bp {
namespace {

using ffs::RecordBuilder;
using ffs::StructureSpec;

/// Of a count, and of a pointer.
constexpr std::size_t word = 8;

template <class Items>
BytesView bytes_of(const Items& items) {
    return std::as_bytes(std::span(items));
}

/// ADIOS2 finds these fields by their places, and tells the layout by the name.
StructureSpec array_structure(const StoredArray& stored) {
    const std::size_t cell_bytes = stored_type(stored.array->type).size_bytes;
    StructureSpec spec(concat("MetaArray", stored.has_operator ? "Op" : "",
                              stored.has_statistics ? concat("MM", cell_bytes) : ""));
    for (const char* name : {"Dims", "BlockCount", "DBCount"}) spec.add(name, "integer", word);
    spec.add("Shape", "integer[Dims]", word);
    spec.add("Count", "integer[DBCount]", word);
    spec.add("Offset", "integer[DBCount]", word);
    spec.add("DataBlockLocation", "integer[BlockCount]", word);
    if (stored.has_operator) spec.add("DataBlockSize", "integer[BlockCount]", word);
    if (stored.has_statistics)
        spec.add("MinMax", concat("char[", 2 * cell_bytes, "][BlockCount]"), 1);
    return spec;
}

void fill_array(RecordBuilder& record, std::size_t place, const StoredArray& stored) {
    const ArrayToWrite& array = *stored.array;
    const auto width = static_cast<Index>(array.type.size_bytes);
    const bool folded = is_folded(array.type);
    Extents shape = array.shape;
    if (folded) shape.push_back(width);
    Extents counts;
    Extents starts;
    for (std::size_t block = 0; block < stored.boxes.size(); ++block) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const bool own = axis < array.shape.size();
            counts.push_back(own ? stored.boxes[block].count(axis) : width);
            starts.push_back(own ? stored.boxes[block].lo(axis) : 0);
        }
    }
    const auto next = [&place] { return std::exchange(place, place + word); };
    for (const std::size_t number : {shape.size(), stored.boxes.size(), counts.size()}) {
        record.set_number(next(), number);
    }
    record.point_to(next(), array.local ? BytesView() : bytes_of(shape));
    // ADIOS2 looks at a local array's first counts even if there is no block.
    record.point_to(next(), bytes_of(counts.empty() ? shape : counts));
    record.point_to(next(), array.local ? BytesView() : bytes_of(starts));
    record.point_to(next(), bytes_of(stored.locations));
    if (stored.has_operator) record.point_to(next(), bytes_of(stored.stored_bytes));
    if (stored.has_statistics) record.point_to(next(), stored.extremes);
}

/// Collects the structures that the top one names, each once.
class TopStructure {
   public:
    StructureSpec top{"MetaData"};
    std::vector<StructureSpec> others;

    std::size_t add_nested(std::string name, const StructureSpec& spec) {
        if (std::ranges::find(others, spec.name(), &StructureSpec::name) == others.end()) {
            others.push_back(spec);
        }
        return top.add(std::move(name), spec);
    }

    std::size_t add_value(std::string name, const DataType& type) {
        using enum DataType::Kind;
        if (type.kind == text) return top.add(std::move(name), "string", word);
        if (type.kind != complex) {
            const char* kind = type.kind == real             ? "float"
                               : type.kind == signed_integer ? "integer"
                                                             : "unsigned integer";
            return top.add(std::move(name), kind, type.size_bytes);
        }
        StructureSpec parts(concat("complex", type.size_bytes / 2));
        for (const char* part : {"real", "imag"}) parts.add(part, "float", type.size_bytes / 2);
        return add_nested(std::move(name), parts);
    }
};

StructureSpec attribute_structure(std::string name, const std::string& count,
                                  std::string_view element, std::size_t element_bytes) {
    StructureSpec spec(std::move(name));
    spec.add("name", "string", word);
    spec.add(count, "integer", word);
    spec.add("Values", concat(element, "[", count, "]"), element_bytes);
    return spec;
}

void fill_attribute(RecordBuilder& record, std::size_t place, const std::string& name,
                    const AttributeValue& value) {
    const auto mark = static_cast<char>(bp5_code(value.type) + (value.is_array ? 'B' : '0'));
    record.point_to_text(place, mark + name);
    if (value.type.kind != DataType::Kind::text) {
        record.set_number(place + word, value.numbers.size());
        return record.point_to(place + 2 * word, value.numbers);
    }
    record.set_number(place + word, value.strings.size());
    const std::size_t list = record.point_to_room(place + 2 * word, word * value.strings.size());
    for (std::size_t i = 0; i < value.strings.size(); ++i) {
        record.point_to_text(list + word * i, value.strings[i]);
    }
}

}  // namespace

bool is_folded(const DataType& type) {
    return type.kind == DataType::Kind::text || type.kind == DataType::Kind::opaque;
}

DataType stored_type(const DataType& type) {
    using enum DataType::Kind;
    if (is_folded(type) || type.kind == boolean) return {unsigned_integer, 1};
    return type == DataType{real, 2} ? DataType{unsigned_integer, 2} : type;
}

EncodedRecord variable_record(std::span<const StoredArray> arrays, const NamedValues& values,
                              std::uint64_t data_bytes) {
    TopStructure layout;
    layout.top.add("BitFieldCount", "integer", word);
    layout.top.add("BitField", "integer[BitFieldCount]", word);
    layout.top.add("DataBlockSize", "integer", word);
    std::vector<std::size_t> places;
    for (const StoredArray& stored : arrays) {
        const DataType type = stored_type(stored.array->type);
        places.push_back(
            layout.add_nested(concat(stored.array->local ? "BPL_" : "BPG_", type.size_bytes, "_",
                                     bp5_code(type), "_", stored.array->name),
                              array_structure(stored)));
    }
    for (const auto& [name, value] : values) {
        places.push_back(layout.add_value("BPg_" + name, value.type));
    }

    ffs::DescriptorEntry descriptor = ffs::describe(layout.top, layout.others);
    RecordBuilder record(descriptor.id, layout.top);
    std::vector<std::uint64_t> bits(places.size() / 64, UINT64_MAX);
    bits.push_back((std::uint64_t{1} << places.size() % 64) - 1);
    record.set_number(0, bits.size());
    record.point_to(word, bytes_of(bits));
    record.set_number(2 * word, data_bytes);
    auto place = places.begin();
    for (const StoredArray& stored : arrays) fill_array(record, *place++, stored);
    for (const auto& [name, value] : values) {
        if (value.type.kind == DataType::Kind::text) {
            record.point_to_text(*place++, value.strings.front());
        } else {
            record.set_bytes(*place++, value.numbers);
        }
    }
    return {std::move(descriptor), std::move(record).finish()};
}

EncodedRecord attribute_record(const NamedValues& attributes) {
    constexpr std::size_t entry_bytes = 3 * word;
    const StructureSpec kinds[] = {attribute_structure("StrAttr", "ElementCount", "string", word),
                                   attribute_structure("PrimAttr", "TotalElementSize", "char", 1)};
    StructureSpec top("GenericAttributes");
    top.add("PrimAttrCount", "integer", word);
    top.add("PrimAttrs", "PrimAttr[PrimAttrCount]", entry_bytes);
    top.add("StrAttrCount", "integer", word);
    top.add("StrAttrs", "StrAttr[StrAttrCount]", entry_bytes);

    ffs::DescriptorEntry descriptor = ffs::describe(top, kinds);
    RecordBuilder record(descriptor.id, top);
    for (const bool of_text : {false, true}) {
        const auto belongs = [of_text](const auto& attribute) {
            return (attribute.second.type.kind == DataType::Kind::text) == of_text;
        };
        const auto count = static_cast<std::size_t>(std::ranges::count_if(attributes, belongs));
        const std::size_t list = of_text ? 2 * word : 0;
        record.set_number(list, count);
        std::size_t place = record.point_to_room(list + word, count * entry_bytes);
        for (const auto& attribute : attributes) {
            if (!belongs(attribute)) continue;
            fill_attribute(record, place, attribute.first, attribute.second);
            place += entry_bytes;
        }
    }
    return {std::move(descriptor), std::move(record).finish()};
}

}  // namespace hyperslab::bp
