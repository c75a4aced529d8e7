// One function per topic fills a submodule of hyperslab._core.
#pragma once

#include <pybind11/pybind11.h>

namespace hyperslab::bindings {

namespace py = pybind11;

void bind_errors();
void bind_geometry(py::module_ core);
void bind_storage(py::module_ core);
void bind_catalog(py::module_ core);
void bind_table(py::module_ core);
void bind_coverage(py::module_ core);
void bind_read(py::module_ core);
void bind_points(py::module_ core);
void bind_codec(py::module_ module);
void bind_bp(py::module_ module);
void bind_ranks(py::module_ module);
void bind_reduce(py::module_ module);
void bind_pipeline(py::module_ module);

}  // namespace hyperslab::bindings
