#pragma once

#include <memory>

#include "format/bp/reader.hpp"
#include "hyperslab/file.hpp"

namespace hyperslab {

/// What a `File` and its datasets share.
struct OpenFile {
    std::shared_ptr<const Communicator> comm;
    FileOptions options;
    std::shared_ptr<Storage> storage;
    /// One of these two is set.
    std::unique_ptr<const bp::Reader> bp;
    TablePtr npy;

    void warn(const Warnings& warnings) const;
    /// For warnings that all ranks have.
    void warn_once(const Warnings& warnings) const {
        if (comm->rank() == 0) warn(warnings);
    }
};

}  // namespace hyperslab
