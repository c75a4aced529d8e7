#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_pipeline(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
