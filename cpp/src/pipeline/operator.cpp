#include "pipeline/operator.hpp"

#include <algorithm>

#include "hyperslab/error.hpp"

namespace hyperslab::pipeline {
namespace {

void require_tensor_type(const CellType& type) {
    const bool complex = type.data.kind == DataType::Kind::complex && type.data.size_bytes <= 16;
    if (!complex && std::ranges::count(number_types, type.data) == 0) {
        throw std::invalid_argument(concat("PyTorch has no tensors of ", type.name()));
    }
}

}  // namespace

Sample& Task::allocate(const CellType& type, ExtentsView shape) {
    if (batch_ != nullptr && !on_device) return batch_->allocate(slot_, type, shape);
    const std::size_t bytes = std::max<std::size_t>(checked_bytes(type, shape), 1);
    result.type = type;
    result.shape.assign(shape.begin(), shape.end());
    if (on_device) {
        require_tensor_type(type);
        result.recipe = std::make_shared<Recipe>();
    } else {
        result.data = memory_->room(bytes).data();
    }
    return result;
}

bool Task::delegate(const Recipe& recipe) {
    if (on_device) *result.recipe = recipe;
    return on_device;
}

Sample& Task::allocate_like(const CellType& type, const Sample& model) {
    result.layout = model.layout;
    result.unpadded = model.unpadded;
    return allocate(type, model.shape);
}

}  // namespace hyperslab::pipeline
