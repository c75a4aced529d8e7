// What the files of `_core.pipeline` share.
#pragma once

#include "convert.hpp"
#include "pipeline/executor.hpp"

namespace hyperslab::bindings {

/// Throws TypeError for a dtype that holds Python objects.
pipeline::CellType to_cell_type(const py::dtype& dtype);
py::dtype from_cell_type(const pipeline::CellType& type);

/// The executor's, or else a new one.
std::shared_ptr<pipeline::MemoryPool> pool_of(const pipeline::Executor* executor);
/// For an object that a thread without the GIL may be the last to hold.
std::shared_ptr<py::object> share_with_workers(const py::object& object);

void bind_pipeline_batch(py::module_ module);
void bind_pipeline_device(py::module_ module);
void bind_pipeline_readers(py::module_ module);
void bind_pipeline_operators(py::module_ module);

}  // namespace hyperslab::bindings
