#include "bindings.hpp"

namespace hyperslab::bindings {

void bind_hdf5(py::module_ /*module*/) {}

}  // namespace hyperslab::bindings
