// What the nodes of a graph do. Operators keep no state, so any thread may run any sample.
// They throw std::invalid_argument for unfit input; the executor adds the operator and the sample.
#pragma once

#include <functional>
#include <span>

#include "hyperslab/options.hpp"
#include "pipeline/batch.hpp"
#include "system/buffer.hpp"

namespace hyperslab::pipeline {

/// An operator's data and its per-sample arguments, in the order that it states. Null if left out.
using Inputs = std::span<const Sample* const>;

/// One run of an operator on one sample.
class Task {
   public:
    /// The result goes into a batch.
    Task(Batch& batch, std::size_t place) : result(batch[place]), batch_(&batch), slot_(place) {}
    /// The result is needed only by the next operators, and goes into memory that is used again.
    Task(Sample& sample, Buffer& memory) : result(sample), memory_(&memory) {}

    /// Its `source` starts as that of the first input that has one.
    Sample& result;
    /// The number of the batch, and of the sample in it.
    Index iteration = 0;
    Index place = 0;
    /// How many threads this one sample may use.
    int threads = 1;
    /// The result gets a `Recipe` in place of cells, and the operands have none either.
    bool on_device = false;
    Warnings warnings;

    /// Gives `result` its type, its shape and uninitialised memory. Call it exactly once.
    Sample& allocate(const CellType& type, ExtentsView shape);
    /// The same for a result with the shape, the layout and the padding of `model`.
    Sample& allocate_like(const CellType& type, const Sample& model);
    /// On a device, gives `result` this recipe and returns true: the operator is then done.
    bool delegate(const Recipe& recipe);

   private:
    Batch* batch_ = nullptr;
    std::size_t slot_ = 0;
    Buffer* memory_ = nullptr;
};

struct Operator {
    std::function<void(Inputs inputs, Task& task)> run;
};

/// Looks at the inputs of every sample in a batch, and gives one result that they all share.
struct BatchSummary {
    std::function<void(std::span<const Inputs> samples, Task& task)> run;
};

}  // namespace hyperslab::pipeline
