// Samples from block tables, whatever their format.
// Inputs: (draw, region's start?, region's end?, fill?). The region is relative to one time of the
// sample.
#pragma once

#include <memory>

#include "pipeline/readers/sampling.hpp"

namespace hyperslab::pipeline {

Operator dataset_reader(std::shared_ptr<const Sampling> sampling, std::size_t dataset,
                        Region region);

/// The run's number; the first time; the first cell in the frame of the `Sampling::lead`.
enum class Location : std::uint8_t { run, step, origin };
Operator dataset_locator(std::shared_ptr<const Sampling> sampling, Location what, Region region);

}  // namespace hyperslab::pipeline
