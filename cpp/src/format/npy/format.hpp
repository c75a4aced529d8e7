#pragma once

#include "format/format.hpp"

namespace hyperslab::npy {

/// A .npy file, as the one dataset "data".
Format format();
/// A .npz archive, whose folders are groups.
Format archive_format();

}  // namespace hyperslab::npy
