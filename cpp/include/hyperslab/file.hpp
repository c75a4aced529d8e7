// Files for C++ programs.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hyperslab/communicator.hpp"
#include "hyperslab/dataset.hpp"

namespace hyperslab {

struct FileOptions {
    /// Gets the warnings about gaps, overlaps and damage; those of a collective call only on
    /// rank 0. It must not throw. By default they are printed to standard error.
    std::function<void(const std::string&)> on_warning{};
};

/// A BP, HDF5, .npy or .npz file. Copies share it, and it stays open while a copy or one of its
/// datasets lives. The methods are thread-safe and not collective.
class File {
   public:
    /// Collective: rank 0 alone reads the metadata. Throws SystemError, CorruptFileError or
    /// UnsupportedError on all ranks.
    explicit File(const std::string& path,
                  std::shared_ptr<const Communicator> comm = serial_communicator(),
                  FileOptions options = {});

    /// Finished steps. Formats other than BP have one.
    [[nodiscard]] std::size_t step_count() const;
    /// The absolute paths of the datasets in a step, or in any step. A .npy file has "/data".
    [[nodiscard]] std::vector<std::string> names(std::optional<std::size_t> step = {}) const;
    /// A dataset in a step, or in the first that holds it. Throws std::out_of_range if it is
    /// absent, and UnsupportedError for what only the HDF5 library reads, which `names` lists too.
    [[nodiscard]] Dataset dataset(const std::string& name,
                                  std::optional<std::size_t> step = {}) const;

   private:
    std::shared_ptr<const OpenFile> file_;
};

}  // namespace hyperslab
