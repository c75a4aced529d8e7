#include "format/bp/notes.hpp"

#include "format/bp/limits.hpp"

namespace hyperslab::bp {
namespace {

bool retype_as_half(StoredBlock& block) {
    const bool fits = block.type == DataType{DataType::Kind::unsigned_integer, 2};
    block.type = {DataType::Kind::real, 2};
    return fits;
}

bool fold_last_axis(StoredBlock& block) {
    if (block.type != DataType{DataType::Kind::unsigned_integer, 1} || block.is_value() ||
        block.ndim == 0 || block.column_major) {
        return false;
    }
    const std::uint64_t width = block.count[--block.ndim];
    block.type = {DataType::Kind::opaque, width};
    return width > 0 && width <= max_element_bytes &&
           (block.kind == Kind::local_array ||
            (block.kind == Kind::global_array && block.start[block.ndim] == 0 &&
             block.shape[block.ndim] == width));
}

}  // namespace

BlockVisitor as_noted(const Contents& contents, const Variable& variable, Step step,
                      const BlockVisitor& visitor) {
    if (contents.names().find("__hyperslab__/cells") == nullptr) return {};
    const Attribute* note = contents.attribute_named("__hyperslab__/cells" + variable.path);
    const AttributeValue* value = note != nullptr ? note->value_in(step) : nullptr;
    if (value == nullptr || value->strings.size() != 1) return {};
    const auto change = value->strings[0] == "float16" ? retype_as_half
                        : value->strings[0] == "bytes" ? fold_last_axis
                                                       : nullptr;
    if (change == nullptr) return {};
    return [change, &visitor](StoredBlock block) {
        if (!change(block))
            throw CorruptFileError("a block does not fit hyperslab's note on its type");
        block.min = block.max = {};
        return visitor(block);
    };
}

}  // namespace hyperslab::bp
