#include "hyperslab/object.hpp"

#include "api/delivery.hpp"
#include "api/node.hpp"

namespace hyperslab {

const std::string& Object::name() const { return node_->name; }
std::optional<std::size_t> Object::step() const { return node_->step; }

std::optional<std::uint64_t> Object::iteration() const {
    return node_->step ? std::optional(node_->place.number) : std::nullopt;
}

std::vector<std::string> Object::attribute_names() const {
    const auto list = [&](Catalog& catalog) {
        return catalog.attributes(node_->path(), node_->view);
    };
    std::vector<std::string> names;
    for (auto& [name, value] : node_->store->use(list)) names.push_back(std::move(name));
    return names;
}

bool Object::has_attribute(const std::string& name) const {
    return node_->store->attribute(node_->path(), name, node_->view).has_value();
}

Attribute Object::attribute(const std::string& name) const {
    const auto value = node_->store->attribute(node_->path(), name, node_->view);
    if (!value) throw std::out_of_range(concat(node_->label(), " has no attribute ", name));
    Attribute attribute;
    attribute.label_ = concat(node_->label(), ": the attribute ", name);
    attribute.type_ = value->type;
    attribute.shape_ = shape_of(*value);
    attribute.cells_ = value->cells ? value->cells->bytes : value->numbers;
    attribute.texts_ = texts_of(*value);
    if (const auto& cells = value->cells) {
        const StoredType* type = cells->type.get();
        if (type->kind == StoredType::Kind::array) {
            attribute.shape_.insert(attribute.shape_.end(), type->shape.begin(), type->shape.end());
            type = type->base.get();
        }
        if (type->declined || (type->varies && !type->is_text())) {
            throw UnsupportedError(attribute.label_ + " has a type that is read only from Python");
        }
        attribute.type_ = type->is_text() ? DataType{DataType::Kind::text} : type->stored;
    }
    if (attribute.type_.swapped) {
        const DataType stored = std::exchange(attribute.type_, in_native_order(attribute.type_));
        deliver_cells(attribute.cells_, stored, attribute.cells_, attribute.type_);
    }
    return attribute;
}

const std::vector<std::string>& Attribute::texts() const {
    if (type_.kind == DataType::Kind::text) return texts_;
    throw std::invalid_argument(concat(label_, " has the type ", type_name(type_), ", not text"));
}

void Attribute::cast_into(DataType type, MutableBytesView out) const {
    if (type_.kind == DataType::Kind::text || !can_deliver(type_, type)) {
        throw std::invalid_argument(
            concat(label_, " has the type ", type_name(type_), ", not ", type_name(type)));
    }
    deliver_cells(cells_, type_, out, type);
}

void Attribute::require_one() const {
    if (cell_count(shape_) == 1) return;
    throw std::invalid_argument(concat(label_, " has ", cell_count(shape_), " values, not one"));
}

}  // namespace hyperslab
