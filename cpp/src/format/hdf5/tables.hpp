// From a dataset's header to its table.
#pragma once

#include "format/hdf5/blocks.hpp"
#include "format/hdf5/mappings.hpp"

namespace hyperslab::hdf5 {

Codec codec_of(const DatasetHeader& dataset);

/// Lazy where blocks must be looked up. `outer` is as for `VirtualSources`.
TablePtr make_table(const SharedFilePtr& file, const DatasetHeader& dataset,
                    const std::string& name, const VirtualSources* outer = nullptr);
/// The whole table of a chunked dataset, whose index has been read.
TablePtr chunked_table(const SharedFile& file, const DatasetHeader& dataset,
                       const std::string& name, std::span<const std::uint64_t> index);

}  // namespace hyperslab::hdf5
