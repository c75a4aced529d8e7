#pragma once

#include <memory>
#include <mutex>

#include "format/catalog.hpp"
#include "hyperslab/file.hpp"

namespace hyperslab {

/// What a `File` and its datasets share.
struct OpenFile {
    std::shared_ptr<const Communicator> comm;
    FileOptions options;
    std::shared_ptr<Storage> storage;
    std::unique_ptr<Catalog> catalog;
    mutable std::mutex catalog_mutex;
    Step step_count = 0;

    void warn(const Warnings& warnings) const;
    /// For warnings that all ranks have.
    void warn_once(const Warnings& warnings) const {
        if (comm->rank() == 0) warn(warnings);
    }
};

}  // namespace hyperslab
