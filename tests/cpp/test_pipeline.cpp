// The executor with real threads, for the sanitizers. What operators compute is tested from Python.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "check.hpp"
#include "hyperslab/error.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/readers/npy_reader.hpp"
#include "pipeline/sample_order.hpp"

using namespace hyperslab;
using namespace hyperslab::pipeline;
using namespace std::chrono_literals;

namespace {

constexpr Index file_count = 12;
constexpr std::size_t batch_size = 5;

/// Files of which the i-th holds i, i + 1... Some are small, and some large enough to be planned.
struct Files {
    std::filesystem::path folder =
        std::filesystem::temp_directory_path() / concat("hyperslab-pipeline-", getpid());
    std::vector<std::string> names;

    Files() {
        std::filesystem::create_directory(folder);
        for (std::int32_t i = 0; i < file_count; ++i) {
            const std::int32_t cells = i % 5 == 4 ? 70000 : 3000 + i;
            std::string header =
                concat("{'descr': '<i4', 'fortran_order': False, 'shape': (", cells, ",), }");
            header.resize(117, ' ');
            std::ofstream file(folder / names.emplace_back(concat(i, ".npy")), std::ios::binary);
            file << std::string("\x93NUMPY\x01\x00\x76\x00", 10) << header << '\n';
            for (std::int32_t value = i; value < i + cells; ++value) {
                file.write(reinterpret_cast<const char*>(&value), sizeof value);
            }
        }
    }
    ~Files() { std::filesystem::remove_all(folder); }
};

Value constant(Graph& graph, double value) {
    auto batch = std::make_shared<Batch>(1, std::make_shared<MemoryPool>());
    std::memcpy(batch->allocate(0, cell_type(Number::float64), {}).data, &value, sizeof value);
    return graph.add_constant(batch);
}

/// Has every kind of stage. Its outputs are the samples as read, and as augmented.
Graph augmenting(const Files& files) {
    Graph graph;
    const Value read = graph.add("read", npy_reader(files.folder, files.names, {}),
                                 {graph.add_feed(), {}, {}, {}});
    const Value coin =
        graph.add("coin", coin_flip(1, Number::int32), {{}, {}, constant(graph, 0.5)});
    Value x = graph.add("flip", flip({}), {read, coin, {}, {}, {}});
    x = graph.add("normalize", normalize({}), {x, {}, {}, constant(graph, 1), constant(graph, 0)});
    x = graph.add_call("call", {x}, 1).front();
    x = graph.add("pad", pad({}), {x, graph.add("largest", largest_shape(), {x}), {}, {}, {}});
    graph.add_output(read);
    graph.add_output(graph.add("add", arithmetic("+", {}), {x, coin}));
    return graph;
}

/// An executor whose calls a thread answers with copies of their inputs.
struct Served {
    Executor executor;
    std::thread server;
    SampleOrder order{.samples = file_count};
    Position position;
    Index iteration = 0;

    Served(Graph graph, int threads)
        : executor(std::move(graph), threads), server([this] {
              while (const auto call = executor.next_call()) {
                  const Batch& input = *call->inputs.front();
                  auto copy = std::make_shared<Batch>(input.size(), executor.pool());
                  for (std::size_t i = 0; i < input.size(); ++i) {
                      std::memcpy(copy->allocate(i, input[i].type, input[i].shape).data,
                                  input[i].data, input[i].size_bytes());
                  }
                  executor.answer(*call, {copy});
              }
          }) {}
    ~Served() {
        executor.close();
        server.join();
    }

    std::vector<JobPtr> submit(int count) {
        std::vector<JobPtr> jobs(count);
        for (JobPtr& job : jobs) {
            job = executor.submit(iteration++, batch_size, {order.take(position, batch_size, 0)});
        }
        return jobs;
    }
    std::vector<BatchPtr> outputs(const JobPtr& job) {
        CHECK(executor.wait(job, 120s));
        return job->outputs();
    }
};

std::int32_t first_value(const Sample& sample) {
    return *reinterpret_cast<const std::int32_t*>(sample.data);
}

}  // namespace

TEST(results_do_not_depend_on_the_threads) {
    const Files files;
    std::vector<Bytes> results;
    for (const int threads : {1, 2, 7}) {
        Served served(augmenting(files), threads);
        Bytes& all = results.emplace_back();
        Index expected_id = 0;
        for (int round = 0; round < 4; ++round) {
            for (const JobPtr& job : served.submit(3)) {
                const std::vector<BatchPtr> outputs = served.outputs(job);
                for (std::size_t i = 0; i < batch_size; ++i) {
                    CHECK(first_value((*outputs[0])[i]) == expected_id++ % file_count);
                }
                const Sample& first = (*outputs[1])[0];
                CHECK(outputs[1]->dense());
                all.insert(all.end(), first.data, first.data + batch_size * first.size_bytes());
            }
        }
    }
    CHECK(results[0] == results[1] && results[0] == results[2]);
}

TEST(the_first_bad_sample_fails_its_own_job_alone) {
    const Files files;
    std::filesystem::resize_file(files.folder / "6.npy", 200);
    std::filesystem::remove(files.folder / "8.npy");
    for (int round = 0; round < 5; ++round) {
        Served served(augmenting(files), 4);
        const std::vector<JobPtr> jobs = served.submit(3);
        CHECK(first_value((*served.outputs(jobs[0])[0])[0]) == 0);
        CHECK(check::thrown<CorruptFileError>([&] { served.outputs(jobs[1]); }).find("6.npy") !=
              std::string::npos);
        CHECK(first_value((*served.outputs(jobs[2])[0])[0]) == 10);
    }
}

TEST(closing_in_mid_work_wakes_waiters_and_leaves_batches_valid) {
    const Files files;
    for (int round = 0; round < 10; ++round) {
        BatchPtr kept;
        {
            Served served(augmenting(files), 3);
            const std::vector<JobPtr> jobs = served.submit(6);
            kept = served.outputs(jobs[0])[0];
            std::thread closer([&] { served.executor.close(); });
            const std::string message = check::thrown<std::runtime_error>([&] {
                while (true) served.outputs(served.submit(1).front());
            });
            closer.join();
            CHECK(message == "the pipeline is closed");
        }
        std::thread([batch = std::move(kept)] { CHECK(first_value((*batch)[4]) == 4); }).join();
    }
}

TEST(memory_is_recycled_only_when_nobody_holds_it) {
    const auto pool = std::make_shared<MemoryPool>();
    MemoryPool::Memory held = pool->take(1 << 20);
    const std::byte* address = held.get();
    const MemoryPool::Memory other = pool->take(1 << 20);
    CHECK(other.get() != address);
    held.reset();
    CHECK(pool->take(1 << 16).get() != address);
    CHECK(pool->take(1000000).get() == address);
}
