#pragma once

#include <vector>

#include "hyperslab/communicator.hpp"
#include "io/output_file.hpp"

namespace hyperslab::bp {

/// One rank's way into its subfile, which the ranks from `first_rank` up to `end_rank` share.
class Subfile {
   public:
    Subfile(std::string path, int first_rank, int end_rank)
        : file_(std::move(path)), first_rank_(first_rank), end_rank_(end_rank) {}

    [[nodiscard]] OutputFile& file() { return file_; }

    /// The step's bytes follow `end`.
    void begin_step(std::uint64_t end);
    /// Returns their location among this rank's bytes of the step. In a shared subfile they wait
    /// in memory for the end of the round.
    std::uint64_t append(BytesView bytes);
    /// Writes what is waiting, given how much of that each rank has.
    void end_round(int rank, std::span<const std::uint64_t> waiting_bytes);

    [[nodiscard]] std::uint64_t waiting_bytes() const { return waiting_.size(); }
    [[nodiscard]] std::uint64_t step_bytes() const { return step_bytes_; }
    /// Of each round the offset and the length, as md.idx has them.
    [[nodiscard]] const std::vector<std::uint64_t>& segments() const { return segments_; }
    /// Where the next step begins.
    [[nodiscard]] std::uint64_t end() const { return end_; }

   private:
    void write_alone(BytesView bytes);

    OutputFile file_;
    int first_rank_;
    int end_rank_;
    /// As of the last round.
    std::uint64_t end_ = 0;
    std::uint64_t step_bytes_ = 0;
    /// In this round, by a rank that has the file to itself.
    std::uint64_t written_bytes_ = 0;
    Bytes waiting_;
    std::vector<std::uint64_t> segments_;
};

}  // namespace hyperslab::bp
