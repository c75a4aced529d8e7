// Rank 0's part of a BP5 step: mmd.0, md.0 and md.idx.
#pragma once

#include <unordered_set>

#include "format/bp/write/ffs_writer.hpp"
#include "format/bp/write/folder.hpp"
#include "io/output_file.hpp"

namespace hyperslab::bp {

/// What one rank has stored in a step.
struct RankStep {
    /// Those that it has not sent before.
    std::vector<ffs::DescriptorEntry> descriptors;
    Bytes variables;
    Bytes attributes;
    /// Pairs of offset and length, equally many on all ranks.
    std::vector<std::uint64_t> segments;

    [[nodiscard]] Bytes to_message() const;
    static RankStep from_message(BytesView bytes);
};

class MetadataWriter {
   public:
    /// The folder is settled. `subfiles` has the number of each rank's.
    MetadataWriter(Folder folder, std::vector<std::uint64_t> subfiles, bool sync);

    /// The index comes last, so a reader never meets a step whose parts are missing. If this
    /// throws, the files are as they were.
    void add_step(std::span<const RankStep> ranks);

   private:
    [[nodiscard]] Bytes index_records(std::span<const RankStep> ranks,
                                      std::uint64_t section_bytes) const;

    Folder folder_;
    std::vector<std::uint64_t> subfiles_;
    bool sync_;
    OutputFile index_;
    OutputFile records_;
    OutputFile descriptors_;
    std::uint64_t index_end_;
    std::uint64_t records_end_;
    std::uint64_t descriptors_end_;
    std::unordered_set<std::string> descriptor_ids_;
    bool has_written_ = false;
};

}  // namespace hyperslab::bp
