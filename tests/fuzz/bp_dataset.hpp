// What the three BP fuzz targets do with their metadata: open it, and check every table.
#pragma once

#include <algorithm>

#include "format/bp/reader.hpp"
#include "table_checks.hpp"

namespace hyperslab::fuzz {

inline bp::MetadataFile in_memory(BytesView bytes) {
    Buffer buffer(bytes.size());
    std::ranges::copy(bytes, buffer.data());
    return bp::MetadataFile(std::move(buffer));
}

inline void check_tables(const bp::Reader& reader) {
    const bp::Catalog& catalog = reader.catalog();
    (void)catalog.members(*catalog.names().find(""), std::nullopt);
    for (bp::Id id = 0; id < catalog.variables().size(); ++id) {
        const bp::Variable& variable = catalog.variables()[id];
        require(catalog.names().find(variable.path)->variable == id);
        for (const bp::Step step : variable.steps) {
            require(step < catalog.step_count());
            try {
                const bp::Description description = reader.describe(id, step);
                const TablePtr table = reader.all_blocks(id, step);
                require(table->shape == description.shape && table->type == description.type);
                check_table(*table);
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
        check_tables(reader);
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
