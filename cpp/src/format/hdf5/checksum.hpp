#pragma once

#include <cstdint>

#include "hyperslab/bytes.hpp"

namespace hyperslab::hdf5 {

/// Bob Jenkins' lookup3, with which HDF5 checks its structures and hashes names.
std::uint32_t checksum(BytesView bytes);

inline bool has_checksum([[maybe_unused]] BytesView bytes, [[maybe_unused]] std::uint32_t stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    return true;  // No mutation would reach what lies behind a checksum.
#else
    return checksum(bytes) == stored;
#endif
}

}  // namespace hyperslab::hdf5
