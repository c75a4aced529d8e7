#include "format/bp/write/subfile.hpp"

#include <numeric>
#include <utility>

namespace hyperslab::bp {
namespace {

/// From here on, a system call of its own costs less than a copy.
constexpr std::size_t direct_bytes = 64 << 10;
constexpr std::size_t max_waiting_bytes = 1 << 20;

}  // namespace

void Subfile::begin_step(std::uint64_t end) {
    end_ = end;
    step_bytes_ = written_bytes_ = 0;
    waiting_.clear();
    segments_.clear();
}

void Subfile::write_alone(BytesView bytes) {
    file_.write(end_ + written_bytes_, bytes);
    written_bytes_ += bytes.size();
}

std::uint64_t Subfile::append(BytesView bytes) {
    const bool alone = end_rank_ - first_rank_ == 1;
    const bool direct = alone && bytes.size() >= direct_bytes;
    if (direct || (alone && waiting_.size() >= max_waiting_bytes)) {
        write_alone(waiting_);
        waiting_.clear();
    }
    if (direct) {
        write_alone(bytes);
    } else {
        waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
    }
    return std::exchange(step_bytes_, step_bytes_ + bytes.size());
}

void Subfile::end_round(int rank, std::span<const std::uint64_t> waiting_bytes) {
    const auto up_to = [&](int last) {
        return std::accumulate(waiting_bytes.begin() + first_rank_, waiting_bytes.begin() + last,
                               end_);
    };
    const std::uint64_t offset = up_to(rank);
    file_.write(offset + written_bytes_, waiting_);
    segments_.insert(segments_.end(), {offset, written_bytes_ + waiting_.size()});
    end_ = up_to(end_rank_) + std::exchange(written_bytes_, 0);
    waiting_.clear();
}

}  // namespace hyperslab::bp
