#pragma once

#include "hyperslab/box.hpp"

namespace hyperslab {

/// NaNs count in `nans` and nowhere else. Without any number, all but the sum and counts are NaN.
struct Stats {
    Index count = 0;
    Index nans = 0;
    double min = 0;
    double max = 0;
    double sum = 0;
    double mean = 0;
    /// Of the population, as NumPy's default.
    double std = 0;
};

}  // namespace hyperslab
