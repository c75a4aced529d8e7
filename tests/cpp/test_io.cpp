// The thread pool, the cache and the open files, under contention.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "check.hpp"
#include "hyperslab/error.hpp"
#include "io/storage.hpp"
#include "system/cgroup.hpp"
#include "system/threads.hpp"

using namespace hyperslab;

namespace {

/// Files named 0, 1, 2..., each holding its own name.
class NumberedFiles {
   public:
    explicit NumberedFiles(std::size_t count)
        : folder_(std::filesystem::temp_directory_path() / concat("hyperslab-test-io-", getpid())) {
        std::filesystem::create_directories(folder_);
        for (std::size_t i = 0; i < count; ++i) std::ofstream(path(i)) << i;
    }
    ~NumberedFiles() { std::filesystem::remove_all(folder_); }
    [[nodiscard]] std::string path(std::size_t i) const { return folder_ / std::to_string(i); }

   private:
    std::filesystem::path folder_;
};

std::string read_text(const Source& source, std::size_t length) {
    std::string text(length, '\0');
    source.read(0, std::as_writable_bytes(std::span(text)));
    return text;
}

/// The limits that a machine with these files has.
CgroupLimits limits_with(std::initializer_list<std::pair<const char*, const char*>> files) {
    const NumberedFiles folder(0);
    const std::string root = folder.path(0);
    for (const auto& [name, text] : files) {
        std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
        std::ofstream(root + name) << text;
    }
    return cgroup_limits(root);
}

TEST(the_strictest_enclosing_cgroup_counts) {
    const CgroupLimits job = limits_with({{"/proc/self/cgroup", "0::/job/step/task\n"},
                                          {"/sys/fs/cgroup/job/memory.max", "5000\n"},
                                          {"/sys/fs/cgroup/job/cpu.max", "max 100000\n"},
                                          {"/sys/fs/cgroup/job/step/cpu.max", "250000 100000\n"},
                                          {"/sys/fs/cgroup/job/step/memory.max", "7000\n"},
                                          {"/sys/fs/cgroup/job/step/task/memory.max", "max\n"}});
    CHECK(job.cpus == 3 && job.memory_bytes == 5000);
    const CgroupLimits version_1 =
        limits_with({{"/proc/self/cgroup", "4:memory:/job\n3:cpuset:/\n2:cpu,cpuacct:/unseen\n"},
                     {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                     {"/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n"},
                     {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                     {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
    CHECK(version_1.cpus == 2 && version_1.memory_bytes == 4096);
    CHECK(limits_with({{"/proc/self/cgroup", "0::/\n"}}).memory_bytes == INT64_MAX);
}

TEST(nested_and_concurrent_loops_run_every_task_once) {
    std::vector<int> runs(4 * 20 * 30);
    {
        std::vector<std::jthread> callers;
        for (std::size_t caller = 0; caller < 4; ++caller) {
            callers.emplace_back([&runs, caller] {
                parallel_for(20, 3, [&](std::size_t outer) {
                    parallel_for(30, 4, [&](std::size_t inner) {
                        ++runs[(caller * 20 + outer) * 30 + inner];
                    });
                });
            });
        }
    }
    CHECK(std::ranges::all_of(runs, [](int count) { return count == 1; }));
}

TEST(the_lowest_failure_is_reported) {
    for (int round = 0; round < 200; ++round) {
        const auto failing = [] {
            parallel_for(100, 4, [](std::size_t task) {
                if (task >= 17) throw Error(concat(task));
            });
        };
        CHECK(check::thrown<Error>(failing) == "17");
    }
}

TEST(the_cache_keeps_to_its_capacity_and_to_its_keys) {
    constexpr std::size_t block_bytes = 10000;
    BlockCache cache(10 * block_bytes);
    const auto key = [](std::size_t block) {
        return BlockCache::Key{{}, block, 1, block_bytes, {}};
    };
    parallel_for(5000, 4, [&](std::size_t task) {
        const std::size_t block = task * 7 % 25;
        if (const auto found = cache.find(key(block))) {
            CHECK(*found->data() == static_cast<std::byte>(block));
            return;
        }
        const auto buffer = std::make_shared<Buffer>(block_bytes);
        *buffer->data() = static_cast<std::byte>(block);
        cache.insert(key(block), buffer);
    });
    std::size_t held = 0;
    for (std::size_t block = 0; block < 25; ++block) held += cache.find(key(block)) != nullptr;
    CHECK(held >= 8 && held <= 10);
}

TEST(more_files_than_descriptors) {
    const NumberedFiles files(200);
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    const rlimit tight{48, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &tight);
    Storage storage("many");
    parallel_for(4000, 4, [&](std::size_t task) {
        const std::string name = std::to_string(task * 13 % 200);
        CHECK(read_text(*storage.file(files.path(task * 13 % 200)), name.size()) == name);
    });
    setrlimit(RLIMIT_NOFILE, &before);
}

TEST(closing_beside_reads_gives_right_bytes_or_an_error) {
    const NumberedFiles files(8);
    for (int round = 0; round < 50; ++round) {
        Storage storage("closing");
        const std::string message = check::thrown<std::invalid_argument>([&] {
            parallel_for(SIZE_MAX, 4, [&](std::size_t task) {
                if (task == 100) storage.close();
                CHECK(read_text(*storage.file(files.path(task % 8)), 1) ==
                      std::to_string(task % 8));
            });
        });
        CHECK(message.ends_with("is closed"));
    }
}

TEST(short_and_missing_files_are_named) {
    const NumberedFiles files(1);
    Storage storage("few");
    const std::string cut =
        check::thrown<CorruptFileError>([&] { read_text(*storage.file(files.path(0)), 9); });
    CHECK(cut == files.path(0) + " is truncated: it has 1 bytes, and at least 8 more are missing");
    const std::string lost =
        check::thrown<CorruptFileError>([&] { storage.file(files.path(1))->require(0, 1); });
    CHECK(lost == files.path(1) + " is missing");
}

}  // namespace
