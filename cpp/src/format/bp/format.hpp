#pragma once

#include "format/format.hpp"

namespace hyperslab::bp {

/// BP3, BP4 and BP5.
Format format();

}  // namespace hyperslab::bp
