#pragma once

#include <cstdint>

#include "hyperslab/bytes.hpp"

namespace hyperslab::hdf5 {

/// Bob Jenkins' lookup3, with which HDF5 checks its structures and hashes names.
std::uint32_t checksum(BytesView bytes);

}  // namespace hyperslab::hdf5
