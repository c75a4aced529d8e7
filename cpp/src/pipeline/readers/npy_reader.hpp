#pragma once

#include <string>
#include <vector>

#include "pipeline/region.hpp"

namespace hyperslab::pipeline {

/// Reads the .npy file whose place in `names` is the draw's id. Relative names lie in `root`, which
/// is absolute. Inputs: (draw, region's start?, region's end?, fill?)
Operator npy_reader(const std::string& root, std::vector<std::string> names, Region region,
                    std::string layout = {});

}  // namespace hyperslab::pipeline
