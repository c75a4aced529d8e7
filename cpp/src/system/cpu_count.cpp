// How many threads a process should use.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>

#include "system/cgroup.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// The positive number at the start of a variable, else 0.
int from_environment(const char* name) {
    const char* text = std::getenv(name);
    if (text == nullptr) return 0;
    return static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, 1L << 16));
}

/// Those of the whole job on this node, before any rank was bound to its share.
int node_cpus() {
    static std::atomic<int> known{0};
    if (known == 0) {
        const int allocated = from_environment("SLURM_CPUS_ON_NODE");
        const auto online = static_cast<int>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN)));
        known = std::min(cgroup_limits().cpus, allocated > 0 ? allocated : online);
    }
    return known;
}

int allowed_cpus() {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : INT_MAX;
}

}  // namespace

int default_threads(int ranks_on_node) {
    if (const int wanted = from_environment("HYPERSLAB_NUM_THREADS"); wanted > 0) return wanted;
    return std::max(1, std::min(allowed_cpus(), node_cpus() / std::max(1, ranks_on_node)));
}

int default_threads() {
    for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE",
                             "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
        if (const int ranks = from_environment(name); ranks > 0) return default_threads(ranks);
    }
    return default_threads(1);
}

}  // namespace hyperslab
