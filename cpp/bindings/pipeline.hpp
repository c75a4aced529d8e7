// What the files of `_core.pipeline` share.
#pragma once

#include "convert.hpp"
#include "pipeline/sample.hpp"

namespace hyperslab::bindings {

/// Throws TypeError for a dtype that holds Python objects.
pipeline::CellType to_cell_type(const py::dtype& dtype);
py::dtype from_cell_type(const pipeline::CellType& type);

void bind_pipeline_batch(py::module_ module);
void bind_pipeline_operators(py::module_ module);

}  // namespace hyperslab::bindings
