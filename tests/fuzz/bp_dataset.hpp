// What the three BP fuzz targets do with their metadata: open it, and build every table.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "format/bp/reader.hpp"

namespace hyperslab::fuzz {

inline bp::MetadataFile in_memory(BytesView bytes) {
    Buffer buffer(bytes.size());
    std::ranges::copy(bytes, buffer.data());
    return bp::MetadataFile(std::move(buffer));
}

inline void build_tables(const bp::Reader& reader) {
    const bp::Catalog& catalog = reader.catalog();
    (void)catalog.members(*catalog.names().find(""), std::nullopt);
    for (bp::Id id = 0; id < catalog.variables().size(); ++id) {
        const bp::Variable& variable = catalog.variables()[id];
        if (catalog.names().find(variable.path)->variable != id) std::abort();
        for (const bp::Step step : variable.steps) {
            if (step >= catalog.step_count()) std::abort();
            try {
                const bp::Description description = reader.describe(id, step);
                const TablePtr table = reader.all_blocks(id, step);
                if (table->shape != description.shape || table->type != description.type) {
                    std::abort();
                }
            } catch (const Error&) {
                continue;
            }
        }
    }
}

/// With `earlier`, opens that first, as a reader beside a running writer does.
inline void open_dataset(const bp::Metadata& metadata, const bp::Metadata* earlier = nullptr) {
    try {
        bp::Reader reader(std::make_shared<Storage>("input"), "/input",
                          earlier != nullptr ? *earlier : metadata);
        if (earlier != nullptr) reader.extend(metadata);
        build_tables(reader);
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
