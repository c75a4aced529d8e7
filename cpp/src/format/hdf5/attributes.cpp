#include "format/hdf5/attributes.hpp"

#include "format/hdf5/dense_storage.hpp"

namespace hyperslab::hdf5 {
namespace {

class AttributeMessage {
   public:
    explicit AttributeMessage(Fields fields) : fields_(fields) {
        version_ = fields_.version(1, 3);
        flags_ = fields_.u8();
        if (version_ == 1) flags_ = 0;
        const std::size_t name_bytes = fields_.u16();
        type_bytes_ = fields_.u16();
        space_bytes_ = fields_.u16();
        if (version_ == 3) fields_.skip(1);  // the name's encoding
        name_ = padded(name_bytes, fields_.what()).c_text();
    }

    [[nodiscard]] std::string_view name() const { return name_; }

    Cells value(Metadata& metadata, Datatypes& types) {
        Cells cells;
        cells.type = parse_message(metadata, padded(type_bytes_, "an attribute's datatype"),
                                   Message::datatype, (flags_ & 1) != 0,
                                   [&](Fields message) { return types.parse(message); });
        cells.shape = parse_message(metadata, padded(space_bytes_, "an attribute's dataspace"),
                                    Message::dataspace, (flags_ & 2) != 0, parse_dataspace)
                          .shape;
        if (cells.shape) {
            const auto size_bytes = size_of(*cells.shape, cells.type->stored.size_bytes);
            const BytesView stored = fields_.take(size_bytes.value_or(UINT64_MAX));
            cells.bytes.assign(stored.begin(), stored.end());
        }
        return cells;
    }

   private:
    Fields padded(std::size_t size_bytes, std::string_view what) {
        const Fields part = fields_.part(size_bytes, what);
        if (version_ == 1) fields_.skip(-size_bytes % 8);
        return part;
    }

    Fields fields_;
    unsigned version_;
    unsigned flags_;
    std::size_t type_bytes_;
    std::size_t space_bytes_;
    std::string_view name_;
};

std::optional<DenseStorage> dense_attributes(Metadata& metadata, const ObjectHeader& header) {
    const Message* info = header.find(Message::attribute_info);
    if (info == nullptr) return std::nullopt;
    return DenseStorage::of(metadata, header.body(metadata, *info, "a list of attributes"),
                            Message::attribute);
}

/// As `DenseStorage::walk`, wherever they are.
void walk_attributes(Metadata& metadata, const ObjectHeader& header,
                     std::optional<std::string_view> name, const DenseStorage::Visit& visit) {
    constexpr std::string_view what = "an attribute";
    if (const auto dense = dense_attributes(metadata, header)) return dense->walk(name, visit);
    Allowance allowance(metadata);
    for (const Message& message : header.messages()) {
        const auto visit_body = [&](Fields body) {
            allowance.spend(0, body.remaining(), what);
            return visit(body, message.creation_order);
        };
        if (message.type == Message::attribute &&
            !header.parse(metadata, message, what, visit_body))
            return;
    }
}

}  // namespace

std::vector<StoredAttribute> read_attributes(Metadata& metadata, Datatypes& types,
                                             const ObjectHeader& header) {
    std::vector<StoredAttribute> attributes;
    walk_attributes(metadata, header, std::nullopt, [&](Fields fields, std::uint32_t order) {
        AttributeMessage message(fields);
        attributes.push_back({std::string(message.name()), order});
        try {
            attributes.back().cells = message.value(metadata, types);
        } catch (const Error&) {
            return true;  // One bad value spoils no other.
        }
        return true;
    });
    if (header.tracks_attribute_order()) {
        std::ranges::stable_sort(attributes, {}, &StoredAttribute::creation_order);
    } else {
        std::ranges::sort(attributes, {}, &StoredAttribute::name);
    }
    return attributes;
}

std::size_t count_attributes(Metadata& metadata, const ObjectHeader& header) {
    if (const auto dense = dense_attributes(metadata, header)) return dense->count();
    return std::ranges::count(header.messages(), Message::attribute, &Message::type);
}

std::optional<StoredAttribute> read_attribute(Metadata& metadata, Datatypes& types,
                                              const ObjectHeader& header, std::string_view name) {
    std::optional<StoredAttribute> found;
    walk_attributes(metadata, header, name, [&](Fields fields, std::uint32_t order) {
        AttributeMessage message(fields);
        if (message.name() == name) {
            found = {std::string(name), order, message.value(metadata, types)};
        }
        return !found;
    });
    return found;
}

}  // namespace hyperslab::hdf5
