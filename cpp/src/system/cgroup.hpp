// What the process's control groups allow it, as set by a batch system or a container.
#pragma once

#include <climits>
#include <cstdint>
#include <string>

namespace hyperslab {

/// Without a limit, each is the largest value of its type.
struct CgroupLimits {
    int cpus = INT_MAX;
    std::int64_t memory_bytes = INT64_MAX;
};

/// The strictest of the process's groups and all that enclose them, in versions 1 and 2. `root` is
/// put before the paths of /proc and /sys.
CgroupLimits cgroup_limits(const std::string& root = "");

}  // namespace hyperslab
