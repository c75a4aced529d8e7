// What the three BP fuzz targets do with their metadata: open it, and check every table.
#pragma once

#include <algorithm>

#include "catalog_checks.hpp"
#include "format/bp/reader.hpp"

namespace hyperslab::fuzz {

inline bp::MetadataFile in_memory(BytesView bytes) {
    Buffer buffer(bytes.size());
    std::ranges::copy(bytes, buffer.data());
    return bp::MetadataFile(std::move(buffer));
}

/// With `earlier`, opens that first, as a reader beside a running writer does.
inline void open_dataset(const bp::Metadata& metadata, const bp::Metadata* earlier = nullptr) {
    try {
        bp::Reader reader(options_for({}));
        if (earlier != nullptr) reader.refresh(bp::serialize(*earlier));
        reader.refresh(bp::serialize(metadata));
        check_catalog(reader);
    } catch (const Error&) {
        return;
    }
}

/// A dataset of several files. Its md.0 is first seen with `late_bytes` missing, unless that is 0.
inline void open_folder(int version, BytesView index, BytesView descriptors, BytesView records,
                        std::size_t late_bytes) {
    const bp::Metadata metadata{version, in_memory(index), in_memory(records),
                                in_memory(descriptors)};
    bp::Metadata earlier = metadata;
    earlier.records =
        in_memory(records.first(records.size() - std::min(records.size(), late_bytes)));
    open_dataset(metadata, late_bytes == 0 ? nullptr : &earlier);
}

}  // namespace hyperslab::fuzz
