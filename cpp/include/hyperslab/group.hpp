#pragma once

#include "hyperslab/dataset.hpp"

namespace hyperslab {

/// Paths are relative to the group, unless they start with a slash. Links are followed. The methods
/// are thread-safe and not collective.
class Group : public Object {
   public:
    /// Their names, in the order that h5py would give.
    [[nodiscard]] std::vector<std::string> members() const;
    [[nodiscard]] bool has_group(const std::string& path) const;
    [[nodiscard]] bool has_dataset(const std::string& path) const;
    /// Both throw std::out_of_range if there is none, CorruptFileError for a link into a missing
    /// file, and UnsupportedError for what only the HDF5 library reads.
    [[nodiscard]] Group group(const std::string& path) const;
    [[nodiscard]] Dataset dataset(const std::string& path) const;

   private:
    friend class File;
    explicit Group(std::shared_ptr<const Node> node) : Object(std::move(node)) {}
};

}  // namespace hyperslab
