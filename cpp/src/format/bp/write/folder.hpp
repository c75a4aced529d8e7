// The folder of a BP4 or BP5 dataset, as a writer finds and leaves it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hyperslab/bytes.hpp"

namespace hyperslab::bp {

class Reader;

/// The caller keeps other writers out. Failures of the system throw SystemError.
class Folder {
   public:
    /// `name` is for messages.
    Folder(std::string name, std::string path) : name_(std::move(name)), path_(std::move(path)) {}

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::string file(std::string_view part) const;
    [[nodiscard]] std::string subfile(std::uint64_t number) const;
    /// Nothing if the file is missing.
    [[nodiscard]] Bytes read(std::string_view part, std::uint64_t most_bytes = UINT64_MAX) const;

    /// Whether it is empty, a dataset, or what a killed writer has left of one.
    [[nodiscard]] bool is_dataset() const;
    /// The names of what belongs to the dataset, the index first. A user may have added others.
    [[nodiscard]] std::vector<std::string> parts() const;
    /// The lowest numbers that name no file of the user's.
    [[nodiscard]] std::vector<std::uint64_t> usable_subfiles(std::size_t count) const;
    /// 4 or 5, or 0 if no step was ever finished. Throws UnsupportedError or CorruptFileError if
    /// steps cannot be added.
    [[nodiscard]] int stored_version() const;
    /// Null where `stored_version` is 0.
    [[nodiscard]] std::unique_ptr<Reader> reader() const;

    /// Removes the parts.
    void clear() const;
    /// Makes it read as a dataset that ends with a finished step, or has none. If `steps` are
    /// given, only so many stay, and the dataset is marked as active if that has cut any off.
    void settle(std::optional<std::uint64_t> steps = {}) const;
    /// Settles a dataset in which a reader has found so many `steps`, and then perhaps `damage`.
    /// Throws unless the `kept` steps, by default all, are sound. Returns whether it has cut any.
    bool resume(std::uint64_t steps, const std::string& damage,
                std::optional<std::uint64_t> kept) const;
    /// Sets the flag that says that a writer has it open, if there is an index yet.
    void set_active(bool active) const;
    /// Returns once the parts and their names are on the disk.
    void sync() const;

   private:
    [[nodiscard]] std::vector<std::string> names() const;
    [[nodiscard]] std::uint64_t subfile_count() const;
    void remove(const std::string& part) const;

    std::string name_;
    std::string path_;
};

}  // namespace hyperslab::bp
