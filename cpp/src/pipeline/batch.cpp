#include "pipeline/batch.hpp"

#include <algorithm>

#include "hyperslab/error.hpp"

namespace hyperslab::pipeline {

Batch::Batch(std::size_t size, std::shared_ptr<MemoryPool> pool)
    : samples_(size), pool_(std::move(pool)) {}

Sample& Batch::allocate(std::size_t place, const CellType& type, ExtentsView shape) {
    const std::size_t bytes = checked_bytes(type, shape);
    Sample& sample = samples_[place];
    sample.type = type;
    sample.shape.assign(shape.begin(), shape.end());

    const std::lock_guard lock(mutex_);
    if (!has_slots_) {
        has_slots_ = true;
        slot_bytes_ = bytes;
        cell_bytes_ = type.data.size_bytes;
        // This may fail where one sample is far larger than the rest. They are then all misfits.
        std::size_t total = 0;
        if (!__builtin_mul_overflow(bytes, size(), &total)) slots_ = pool_->try_take(total);
    }
    if (slots_ && bytes <= slot_bytes_ && type.data.size_bytes == cell_bytes_) {
        sample.data = slots_.get() + place * slot_bytes_;
    } else {
        sample.data = misfits_.emplace_back(pool_->take(bytes)).get();
    }
    return sample;
}

void Batch::check_alike() const {
    const auto describe = [this](std::size_t place) {
        const Sample& sample = samples_[place];
        return concat(sample.source.empty() ? concat("sample ", place) : sample.source, " is ",
                      sample.type.name(), " of shape ", to_string(sample.shape));
    };
    for (std::size_t place = 1; place < size(); ++place) {
        if (samples_[place].type != samples_[0].type ||
            samples_[place].ndim() != samples_[0].ndim()) {
            throw std::invalid_argument(
                concat("the samples of a batch must agree in type and number of axes, but ",
                       describe(0), " and ", describe(place)));
        }
    }
}

bool Batch::dense() const {
    if (samples_.empty()) return false;
    const Sample& first = samples_.front();
    const std::size_t bytes = first.size_bytes();
    if (!misfits_.empty() || bytes != slot_bytes_) return false;
    return std::ranges::all_of(samples_,
                               [&](const Sample& sample) { return sample.shape == first.shape; });
}

}  // namespace hyperslab::pipeline
