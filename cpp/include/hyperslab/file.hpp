// Files for C++ programs.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hyperslab/communicator.hpp"
#include "hyperslab/group.hpp"

namespace hyperslab {

class Run;

struct FileOptions {
    /// Gets the warnings about gaps, overlaps and damage; those of a collective call only on
    /// rank 0. It must not throw. By default they are printed to standard error.
    std::function<void(const std::string&)> on_warning{};
    /// Reads a single file as a series too, whose steps are its openPMD iterations.
    bool series = false;
};

struct FollowOptions {
    /// Without a new step for so long, `follow` throws TimeoutError. By default it waits for ever.
    std::optional<std::chrono::duration<double>> timeout{};
    /// The last iteration to visit.
    std::optional<std::uint64_t> until{};
};

/// A BP, HDF5, .npy or .npz file, or a series. Copies share it, and it stays open while a copy or
/// one of its objects lives. The methods are thread-safe, and not collective unless they say so.
///
/// A series is a pattern with `%T` for the iteration, or a .pmd file. Its steps are the iterations
/// in rising order, and each has the group "data", in every openPMD encoding.
class File {
   public:
    /// Collective: rank 0 alone reads the metadata. Throws SystemError, CorruptFileError or
    /// UnsupportedError on all ranks.
    explicit File(const std::string& path,
                  std::shared_ptr<const Communicator> comm = serial_communicator(),
                  FileOptions options = {});

    /// Finished steps. A single file of another format than BP has one.
    [[nodiscard]] std::size_t step_count() const;
    /// The number of each step. Outside a series, steps count from 0.
    [[nodiscard]] std::vector<std::uint64_t> iterations() const;
    /// It is marked as unfinished: its writer is still running, was killed or failed.
    [[nodiscard]] bool writer_active() const;

    /// The absolute paths of the datasets in a step, or in any step. A .npy file has "/data".
    [[nodiscard]] std::vector<std::string> names(std::optional<std::size_t> step = {}) const;
    /// A dataset in a step, or in the first that holds it. Throws as `Group::dataset` does, also
    /// for some of what `names` lists.
    [[nodiscard]] Dataset dataset(const std::string& name,
                                  std::optional<std::size_t> step = {}) const;
    /// The same for a group. Without a step, one of a single BP file is the union of all steps.
    [[nodiscard]] Group group(const std::string& name = "/",
                              std::optional<std::size_t> step = {}) const;

    /// Picks up what a running writer has finished since. Objects keep showing what they did.
    /// Collective.
    void refresh() const;
    /// Calls `visit` with the root group of each finished step, waiting for the next. It ends when
    /// the writer closes the file; nothing marks the end of a series of files. Beside a SWMR
    /// writer, the root comes again whenever the file has changed. Collective.
    void follow(const std::function<void(const Group&)>& visit,
                const FollowOptions& options = {}) const;

   private:
    std::shared_ptr<Run> run_;
};

}  // namespace hyperslab
