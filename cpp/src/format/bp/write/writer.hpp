// Adding steps to a BP5 dataset, from any number of ranks.
#pragma once

#include <memory>
#include <unordered_map>

#include "format/bp/description.hpp"
#include "format/bp/write/metadata_writer.hpp"
#include "format/bp/write/step.hpp"
#include "format/bp/write/subfile.hpp"

namespace hyperslab::bp {

/// What all steps must have in common for a variable, since ADIOS2 goes by the first.
struct VariableForm {
    Kind kind = Kind::global_array;
    DataType type;
    std::size_t ndim = 0;
    bool has_operator = false;
    bool has_statistics = true;
};
using VariableForms = std::unordered_map<std::string, VariableForm>;

struct StepWriterOptions {
    /// The most that the ranks use. 0 gives each its own.
    int subfiles = 0;
    /// A step is on the disk before `write` returns.
    bool sync = false;
    int threads = 0;
};

/// Its calls are collective, and fail together: see comm/agreement.hpp. Destroying it changes no
/// file, so the caller must clear the folder's active flag.
class StepWriter {
   public:
    /// The folder is settled. Nothing in it changes before the first step.
    StepWriter(const Communicator& comm, Folder folder, StepWriterOptions options);

    /// Of the variables that the dataset had, by their names as stored.
    [[nodiscard]] const VariableForms& stored_forms() const { return forms_; }

    /// If it throws on all ranks, the files are as they were, and the step can be tried again.
    /// `after_batch` is called whenever some dozens of MiB of cells have been read.
    void write(const Communicator& comm, const StepToWrite& step,
               const std::function<void()>& after_batch = {});
    /// Not collective. Throws what the file system has kept back until now.
    void close();

   private:
    void open_files(const Communicator& comm);
    RankStep store_cells(const Communicator& comm, const StepToWrite& step,
                         const std::function<void()>& after_batch);

    Folder folder_;
    StepWriterOptions options_;
    VariableForms forms_;
    /// Of each rank.
    std::vector<std::uint64_t> subfile_numbers_;
    std::unique_ptr<Subfile> subfile_;
    /// Of the finished steps' bytes in the subfile. Empty before all ranks have opened theirs.
    std::optional<std::uint64_t> data_end_;
    bool leads_subfile_ = false;
    std::unique_ptr<MetadataWriter> metadata_;
    std::unordered_set<std::string> sent_descriptors_;
    /// The variables that this rank has had in a step.
    std::unordered_set<std::string> listed_;
};

}  // namespace hyperslab::bp
