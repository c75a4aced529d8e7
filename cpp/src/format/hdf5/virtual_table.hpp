#pragma once

#include "format/hdf5/mappings.hpp"

namespace hyperslab::hdf5 {

/// The lazy table of a virtual dataset, whose blocks are those of its sources. `outer` is as for
/// `VirtualSources`.
TablePtr virtual_table(const SharedFilePtr& file, const DatasetHeader& dataset,
                       const std::string& name, const VirtualSources* outer);

}  // namespace hyperslab::hdf5
