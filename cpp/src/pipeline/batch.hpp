#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/memory_pool.hpp"
#include "pipeline/sample.hpp"

namespace hyperslab::pipeline {

/// Samples and their memory. Threads may fill different samples at once.
///
/// The first sample to ask for memory sets the size of one slot per sample in a single allocation,
/// and a sample that does not fit its slot gets memory of its own. So samples of equal shape form
/// one dense array, though nobody knew that shape beforehand.
class Batch {
   public:
    Batch(std::size_t size, std::shared_ptr<MemoryPool> pool);

    [[nodiscard]] std::size_t size() const { return samples_.size(); }
    Sample& operator[](std::size_t place) { return samples_[place]; }
    const Sample& operator[](std::size_t place) const { return samples_[place]; }

    /// Gives a sample its type, its shape and uninitialised memory. Once per sample.
    Sample& allocate(std::size_t place, const CellType& type, ExtentsView shape);

    /// Throws std::invalid_argument, naming two samples, if types or ranks differ.
    void check_alike() const;
    /// All samples have one shape and follow each other in memory.
    [[nodiscard]] bool dense() const;

    /// For samples on a device: whatever holds their cells there. The core only keeps it alive.
    std::shared_ptr<void> device_cells;

   private:
    std::vector<Sample> samples_;
    std::shared_ptr<MemoryPool> pool_;
    std::mutex mutex_;
    bool has_slots_ = false;
    std::size_t slot_bytes_ = 0;
    std::size_t cell_bytes_ = 0;
    MemoryPool::Memory slots_;
    std::vector<MemoryPool::Memory> misfits_;
};

using BatchPtr = std::shared_ptr<Batch>;

}  // namespace hyperslab::pipeline
