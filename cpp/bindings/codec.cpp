#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_codec(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
