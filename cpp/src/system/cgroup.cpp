#include "system/cgroup.hpp"

#include <algorithm>
#include <fstream>

#include "hyperslab/error.hpp"

namespace hyperslab {
namespace {

/// A file that is missing, or says "max" or -1, sets no limit.
void apply_limits(const std::string& folder, CgroupLimits& limits) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
        std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(folder + "/cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) {
        limits.cpus =
            static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, limits.cpus));
    }
    for (const char* name : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
        if (std::int64_t bytes = 0; std::ifstream(folder + name) >> bytes && bytes > 0) {
            limits.memory_bytes = std::min(limits.memory_bytes, bytes);
        }
    }
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
    CgroupLimits limits;
    std::ifstream memberships(root + "/proc/self/cgroup");
    // A line is "number:controllers:/group". Version 2 names no controllers, and has one tree.
    for (std::string line; std::getline(memberships, line);) {
        const std::size_t first = line.find(':') + 1;
        const std::size_t end = line.find(":/", first);
        if (end == std::string::npos) continue;
        const std::string controllers = concat(",", line.substr(first, end - first), ",");
        for (const char* tree : {"", "cpu", "memory"}) {
            if (controllers.find(concat(",", tree, ",")) == std::string::npos) continue;
            // A container sees its own group at the top, and nothing at the path that it is told.
            for (std::string group = line.substr(end + 1);; group.resize(group.rfind('/'))) {
                apply_limits(concat(root, "/sys/fs/cgroup/", tree, group), limits);
                if (group.empty()) break;
            }
        }
    }
    return limits;
}

}  // namespace hyperslab
