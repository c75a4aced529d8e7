// A plan cut into tasks of a size that suits threads, caches and the file system.
#pragma once

#include <cstdint>
#include <vector>

#include "read/plan.hpp"

namespace hyperslab {

/// A box of selection space, and where its cells come from.
struct Fragment {
    static constexpr std::uint32_t none = UINT32_MAX;

    std::uint32_t block;    ///< `none` for a gap
    std::uint32_t overlap;  ///< `none` unless the block overlaps others; see `Plan::won_boxes`
    bool by_sections = false;
    bool use_cache = false;  ///< for those sections
    /// Its cells go into the result, and are only compared with it otherwise.
    bool written = true;
};

/// Consecutive fragments for one thread.
struct Task {
    std::size_t first_fragment;
    std::size_t end_fragment;
    /// With several fragments: the stretch of their file that one request fetches for all.
    std::uint64_t offset;
    std::uint64_t size_bytes;
};

struct Schedule {
    /// `max_threads` is 0 for the default.
    Schedule(const Plan& plan, int max_threads);

    std::vector<Fragment> fragments;
    BoxList boxes;  ///< of the fragments
    /// Overlapping ones come first, later blocks before earlier ones. If the plan `overwrites`,
    /// those only compare, and follow a first round in the file's order that writes.
    std::vector<Task> tasks;
    std::size_t overlapping_tasks = 0;
    int threads = 1;
    /// False if the partly used blocks would only push each other out of the cache.
    bool use_cache = true;
};

/// Whether a later read may want the decoded block, as when this one uses only a part of it.
bool worth_caching(const Plan& plan, std::size_t block, BoxView picks);

/// A fragment of a block that is not decoded whole is gathered in scratch memory before it is
/// compared or transposed.
inline bool is_staged(const BlockTable& table, const Fragment& fragment) {
    return fragment.overlap != Fragment::none || (table.column_major && table.ndim() > 1);
}

}  // namespace hyperslab
