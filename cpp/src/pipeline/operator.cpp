#include "pipeline/operator.hpp"

#include <algorithm>

namespace hyperslab::pipeline {

Sample& Task::allocate(const CellType& type, ExtentsView shape) {
    if (batch_ != nullptr) return batch_->allocate(slot_, type, shape);
    const std::size_t bytes = std::max<std::size_t>(checked_bytes(type, shape), 1);
    if (memory_->size() < bytes) *memory_ = Buffer(bytes);
    result.type = type;
    result.shape.assign(shape.begin(), shape.end());
    result.data = memory_->data();
    return result;
}

Sample& Task::allocate_like(const CellType& type, const Sample& model) {
    result.layout = model.layout;
    result.unpadded = model.unpadded;
    return allocate(type, model.shape);
}

}  // namespace hyperslab::pipeline
