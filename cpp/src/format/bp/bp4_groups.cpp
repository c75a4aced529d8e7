#include "format/bp/bp4_groups.hpp"

#include <algorithm>

#include "index/block_table.hpp"

namespace hyperslab::bp {
namespace {

/// How ADIOS2 deals ranks out: evenly, with one more for each of the first few subfiles.
std::uint64_t dealt_subfile(std::uint64_t rank, std::uint64_t ranks, std::uint64_t subfiles) {
    const std::uint64_t share = ranks / subfiles;
    const std::uint64_t in_larger = (ranks % subfiles) * (share + 1);
    return rank < in_larger ? rank / (share + 1) : ranks % subfiles + (rank - in_larger) / share;
}

}  // namespace

std::vector<ProcessGroup> read_group_index(Cursor index) {
    std::vector<ProcessGroup> groups;
    index.skip(16);
    while (index.remaining() > 0) {
        Cursor entry = index.part(index.u16());
        ProcessGroup& group = groups.emplace_back();
        entry.skip(entry.u16());
        group.column_major = entry.u8() == 'y';
        group.rank = entry.u32();
        entry.skip(entry.u16());
        group.step_number = entry.u32();
        group.offset = entry.u64();
    }
    return groups;
}

WriterMap::WriterMap(std::vector<ProcessGroup> groups, std::uint64_t subfile_count) {
    if (groups.empty()) return;
    std::ranges::stable_sort(groups, {}, &ProcessGroup::rank);
    if (groups.back().rank > INT32_MAX) return;

    // Offsets rise within a subfile, so one that does not rise starts the next.
    std::uint64_t subfile = 0;
    for (const ProcessGroup& group : groups) {
        if (!starts_.empty() && group.offset <= starts_.back().place.second) ++subfile;
        starts_.push_back({{subfile, group.offset}, static_cast<std::int32_t>(group.rank)});
    }
    if (subfile + 1 == subfile_count) return;

    // That misses a subfile which is longer than the one before, or whose ranks were idle.
    const std::uint64_t ranks = groups.back().rank + std::uint64_t{1};
    subfile_count = std::max(subfile_count, subfile + 1);
    for (Start& start : starts_) {
        start.place.first =
            dealt_subfile(static_cast<std::uint64_t>(start.rank), ranks, subfile_count);
    }
    if (std::ranges::adjacent_find(starts_, std::greater_equal{}, &Start::place) != starts_.end()) {
        starts_.clear();
    }
}

std::int32_t WriterMap::writer(std::uint64_t subfile, std::uint64_t offset) const {
    const auto later =
        std::ranges::upper_bound(starts_, std::pair{subfile, offset}, {}, &Start::place);
    if (later == starts_.begin() || std::prev(later)->place.first != subfile) {
        return BlockRecord::unknown_writer;
    }
    return std::prev(later)->rank;
}

std::int32_t WriterMap::only_writer(std::uint64_t subfile) const {
    const std::int32_t last = writer(subfile, UINT64_MAX);
    if (last == BlockRecord::unknown_writer) return last;
    const std::pair<std::uint64_t, std::uint64_t> first{subfile, 0};
    const bool alone = std::ranges::lower_bound(starts_, first, {}, &Start::place)->rank == last;
    return alone ? last : BlockRecord::unknown_writer;
}

}  // namespace hyperslab::bp
