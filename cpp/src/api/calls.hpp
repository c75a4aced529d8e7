// What the collective calls on a dataset have in common.
#pragma once

#include "api/array.hpp"

namespace hyperslab {

ReadOptions with_threads(ReadOptions options, const Communicator& comm);

/// Short text that tells values apart.
template <class Values>
std::string digest(const Values& values) {
    const BytesView bytes = std::as_bytes(std::span(values));
    return concat(
        std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

/// Unlike `to_string`, safe for a box that has not been checked yet.
std::string describe(const Box& box);

/// Checks that all ranks make this call, and returns the whole table. Collective.
TablePtr begin_call(const Communicator& comm, const char* call, const Array& array,
                    const std::string& arguments, const ReadOptions& options);

/// All blocks of a local array are joined into `table`, whatever the region.
Selection select_region(TablePtr& table, const Box& region);

}  // namespace hyperslab
