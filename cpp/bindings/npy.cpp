#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_npy(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
