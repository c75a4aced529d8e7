#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_ranks(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
