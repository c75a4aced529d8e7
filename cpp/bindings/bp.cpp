#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_bp(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
