#pragma once

#include "format/format.hpp"

namespace hyperslab::hdf5 {

/// HDF5, netCDF-4 included.
Format format();

}  // namespace hyperslab::hdf5
