#include "format/bp/description.hpp"

#include <algorithm>

#include "format/bp/limits.hpp"

namespace hyperslab::bp {
namespace {

[[noreturn]] void fail_extent(std::uint64_t number) {
    throw CorruptFileError(concat("the metadata gives the coordinate or extent ", number,
                                  "; the limit is ", max_extent));
}

void check_agreement(const Summary& description, const StoredBlock& block) {
    const bool same_type = block.type == string_type ? description.type.kind == block.type.kind
                                                     : description.type == block.type;
    if (!same_type || block.kind != description.kind ||
        (!block.is_value() && block.ndim != description.shape.size())) {
        throw UnsupportedError("the writers disagree on the variable's type, kind or axes");
    }
}

}  // namespace

void to_extents(const Axes& axes, const StoredBlock& block, Index* extents) {
    for (std::size_t axis = 0; axis < block.ndim; ++axis) {
        const std::uint64_t number = axes[block.column_major ? block.ndim - 1 - axis : axis];
        if (number > max_extent) fail_extent(number);
        extents[axis] = static_cast<Index>(number);
    }
}

bool Describer::add(const StoredBlock& block) {
    if (blocks_++ == 0) {
        result_.kind = block.kind;
        result_.type = block.type;
        if (block.members != nullptr) result_.members = *block.members;
        if (!block.is_value()) result_.shape.resize(block.ndim);
    }
    check_agreement(result_, block);
    if (block.type == string_type) {
        if (!block.is_value()) throw UnsupportedError("BP has no arrays of strings");
        result_.type.size_bytes = std::max(result_.type.size_bytes, block.value.size());
        return true;
    }
    if (block.kind == Kind::global_array) {
        if (block.sets_shape) to_extents(block.shape, block, result_.shape.data());
        return !block.shape_final;
    }
    if (block.kind == Kind::joined_array) add_joined(block);
    return block.kind == Kind::joined_array || block.kind == Kind::local_value;
}

void Describer::add_joined(const StoredBlock& block) {
    Axes shape{};
    std::copy_n(block.shape.begin(), block.ndim, shape.begin());
    const auto stored_axis =
        static_cast<std::size_t>(std::ranges::find(shape, joined_extent) - shape.begin());
    const std::size_t axis = block.column_major ? block.ndim - 1 - stored_axis : stored_axis;
    if (stored_axis >= block.ndim || (blocks_ > 1 && axis != result_.joined_axis)) {
        throw CorruptFileError("the blocks of a joined array do not name one axis to join along");
    }
    result_.joined_axis = axis;
    shape[stored_axis] = 0;
    if (block.sets_shape) to_extents(shape, block, result_.shape.data());
    const std::uint64_t count = block.count[stored_axis];
    if (count > static_cast<std::uint64_t>(max_extent - joined_cells_)) fail_extent(count);
    joined_cells_ += static_cast<Index>(count);
}

Summary Describer::finish() && {
    if (blocks_ == 0) throw CorruptFileError("the variable is listed, but has no block");
    if (result_.kind == Kind::local_value) result_.shape = {blocks_};
    if (result_.kind == Kind::joined_array) result_.shape[result_.joined_axis] = joined_cells_;
    if (result_.type.kind == DataType::Kind::text &&
        result_.type.size_bytes > max_padded_text_bytes / static_cast<std::uint64_t>(blocks_)) {
        throw UnsupportedError(concat(blocks_, " strings of up to ", result_.type.size_bytes,
                                      " bytes exceed the limit of ", max_padded_text_bytes));
    }
    return std::move(result_);
}

}  // namespace hyperslab::bp
