// The C++ interface for writing, and the encoders.
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "check.hpp"
#include "codec/codec.hpp"
#include "hyperslab/file.hpp"
#include "hyperslab/writer.hpp"
#include "thread_ranks.hpp"

using namespace hyperslab;
namespace fs = std::filesystem;

namespace {

struct TemporaryPath {
    std::string path = fs::temp_directory_path() / concat("hyperslab-writer-", getpid(), ".bp");
    ~TemporaryPath() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
};

const Compression zstd{"blosc", {{"compressor", "zstd"}}};

/// Each cell says where it is.
std::vector<double> cells_of(const Box& box, std::size_t step) {
    std::vector<double> cells;
    for (Index y = box.start[0]; y < box.start[0] + box.count[0]; ++y) {
        for (Index x = box.start[1]; x < box.start[1] + box.count[1]; ++x) {
            cells.push_back(static_cast<double>(y * 1000 + x) + 0.25 * static_cast<double>(step));
        }
    }
    return cells;
}

void write_times(Writer& writer, std::size_t steps, double offset) {
    while (writer.step_count() < steps) {
        writer.write_value("time", offset + static_cast<double>(writer.step_count()));
        writer.end_step();
    }
}

std::vector<double> times_in(const std::string& path) {
    const File file(path);
    std::vector<double> times;
    for (std::size_t step = 0; step < file.step_count(); ++step) {
        times.push_back(file.dataset("time", step).read<double>({}).at(0));
    }
    return times;
}

}  // namespace

TEST(ranks_write_steps_into_any_number_of_subfiles) {
    const Extents shape{600, 500};
    const Compression compressions[] = {{}, zstd, {"zfp", {{"accuracy", "0.01"}}}};
    for (int ranks = 1; ranks <= 3; ++ranks) {
        const TemporaryPath target;
        const Compression& compression = compressions[ranks - 1];
        on_ranks(ranks, [&](const auto& comm) {
            Writer writer(target.path, comm, {.subfiles = 2, .on_gap = OnGap::raise, .threads = 2});
            const Index rank = comm->rank();
            const Box rows{{600 / ranks * rank, 0}, {600 / ranks, 500}};
            for (std::size_t step = 0; step < 2; ++step) {
                writer.write("fields/u", shape, rows, cells_of(rows, step), compression);
                writer.write("v", shape, rows, cells_of(rows, step), zstd);
                writer.append_block("ids", {rank + 1}, std::vector<int>(rank + 1, comm->rank()));
                if (rank == ranks - 1) writer.write_value("note", concat("step ", step));
                if (rank == ranks - 1) writer.set_attribute("fields/u", "time", 0.5L * step);
                writer.set_attribute("", "axes", std::vector<std::string>{"y", "x"});
                writer.set_attribute("fields", "spacing", std::array{0.5F, 2.0F});
                writer.end_step();
            }
            writer.close();
        });

        const File file(target.path);
        CHECK(file.step_count() == 2 && !file.writer_active());
        CHECK(fs::exists(target.path + "/data.1") == (ranks > 1));
        CHECK(!fs::exists(target.path + "/data.2"));
        const Dataset u = file.dataset("fields/u", 1);
        const std::vector<double> expected = cells_of(u.box(), 1);
        CHECK(std::ranges::equal(u.read<double>(u.box()), expected,
                                 [](double a, double b) { return std::abs(a - b) <= 0.01; }));
        CHECK(file.dataset("v", 1).read<double>(u.box()) == expected);
        CHECK(u.block_extremes<double>(0)->first == 0.25);
        CHECK(u.attribute("time").value<double>() == 0.5);
        const Dataset last = file.dataset("ids", 1).block(ranks - 1);
        CHECK(last.read<int>(last.box()) == std::vector<int>(ranks, ranks - 1));
        CHECK(file.dataset("note", 1).read_text({}) == std::vector<std::string>{"step 1"});
        CHECK(file.group().attribute("axes").values<std::string>().at(1) == "x");
        CHECK(file.group("fields").attribute("spacing").values<float>().at(1) == 2);
    }
}

TEST(more_subfiles_are_read_than_there_are_descriptors) {
    const TemporaryPath target;
    constexpr int ranks = 80;
    on_ranks(ranks, [&](const auto& comm) {
        Writer writer(target.path, comm, {.threads = 1});
        writer.write("x", {ranks}, {{comm->rank()}, {1}}, std::array{comm->rank()});
        writer.close();
    });
    CHECK(fs::exists(concat(target.path, "/data.", ranks - 1)));
    rlimit before{};
    getrlimit(RLIMIT_NOFILE, &before);
    const rlimit tight{ranks / 2, before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &tight);
    const std::vector<int> cells = File(target.path).dataset("x").read<int>({{0}, {ranks}});
    setrlimit(RLIMIT_NOFILE, &before);
    CHECK(std::ranges::equal(cells, std::views::iota(0, ranks)));
}

TEST(steps_are_added_cut_off_and_replaced) {
    const TemporaryPath target;
    const auto run = [&](const WriterOptions& options, std::size_t steps, double offset) {
        Writer writer(target.path, serial_communicator(), options);
        write_times(writer, steps, offset);
    };
    check::thrown<SystemError>([&] { run({.keep_steps = 1}, 0, 0); });
    CHECK(!fs::exists(target.path));
    run({.append = true}, 2, 0);
    run({.append = true, .sync = true}, 4, 10);
    CHECK(times_in(target.path) == std::vector<double>{0, 1, 12, 13});
    check::thrown<std::invalid_argument>([&] { run({.keep_steps = 5}, 0, 0); });
    run({.keep_steps = 1}, 2, 20);
    CHECK(times_in(target.path) == std::vector<double>{0, 21});
    CHECK(!File(target.path).writer_active());
    run({}, 1, 30);
    CHECK(times_in(target.path) == std::vector<double>{30});
}

TEST(an_exception_leaves_the_finished_steps) {
    const TemporaryPath target;
    std::string warning;
    check::thrown<std::logic_error>([&] {
        Writer writer(target.path, serial_communicator(),
                      {.on_warning = [&](const std::string& text) { warning = text; }});
        write_times(writer, 2, 0);
        CHECK(check::thrown<SystemError>([&] { Writer other(target.path); }).ends_with("it open"));
        writer.write_value("time", 9.0);
        throw std::logic_error("the solver failed");
    });
    CHECK(warning.find("was not closed") != warning.npos);
    CHECK(times_in(target.path) == std::vector<double>{0, 1});
    CHECK(File(target.path).writer_active());
    // A restart that neither cuts nor adds a step has not finished the run.
    Writer(target.path, serial_communicator(), {.keep_steps = 2}).close();
    CHECK(File(target.path).writer_active());
    Writer(target.path, serial_communicator(), {.keep_steps = 1}).close();
    CHECK(!File(target.path).writer_active());
}

TEST(a_folder_of_other_things_is_not_replaced) {
    const TemporaryPath target;
    fs::create_directory(target.path);
    std::ofstream(target.path + "/data.0") << "notes";
    check::thrown<SystemError>([&] { Writer writer(target.path); });
    CHECK(fs::file_size(target.path + "/data.0") == 5);
}

TEST(a_wrong_call_changes_nothing) {
    const TemporaryPath target;
    const std::vector<float> two{1, 2};
    const Box all{{0}, {2}};
    {
        Writer first(target.path);
        first.write("/x", {2}, all, two);
        first.write("z", {2}, all, two, zstd);
        first.set_attribute("x", "unit", "m");
    }
    Writer writer(target.path, serial_communicator(), {.append = true});
    const auto refused = [](const auto& call) { check::thrown<std::invalid_argument>(call); };
    refused([&] { writer.write("x", {2}, all, std::vector<double>{1, 2}); });
    refused([&] { writer.write("x", {1, 2}, {{0, 0}, {1, 2}}, two); });
    refused([&] { writer.write("x", {2}, all, two, zstd); });
    refused([&] { writer.append_block("x", {2}, two); });
    refused([&] { writer.write_value("x", 1.0F); });
    refused([&] { writer.write("y", {3}, {{0}, {3}}, two); });
    refused([&] { writer.write("y", {}, {}, two); });
    refused([&] { writer.write("y", {max_extent, 4}, {{0, 0}, {1, 2}}, two); });
    refused([&] { writer.write("y", {2}, all, two, {"zfp"}); });
    refused([&] { writer.write("/", {2}, all, two); });
    refused([&] { writer.set_attribute("x", "unit", 1); });
    refused([&] { writer.set_attribute("x", "a/b", 1); });
    refused([&] { writer.set_attribute("x", "none", std::vector<int>()); });
    check::thrown<std::out_of_range>([&] { writer.write("y", {2}, {{1}, {2}}, two); });
    check::thrown<std::out_of_range>([&] { writer.write("y", {2}, {{-1}, {2}}, two); });
    check::thrown<UnsupportedError>([&] { writer.write("y", {2}, all, two, {"mgard"}); });
    writer.write("x", {2}, all, two);
    writer.write("z", {2}, all, two);
    refused([&] { writer.write("x", {3}, all, two); });
    writer.close();
    refused([&] { writer.end_step(); });

    const File file(target.path);
    CHECK(file.names(1) == std::vector<std::string>{"/x", "/z"});
    CHECK(file.dataset("x", 1).read<float>(all) == two);
    CHECK(file.dataset("z", 1).read<float>(all) == two);
}

TEST(all_ranks_learn_of_gaps_and_disputes_once_the_rest_is_stored) {
    const TemporaryPath target;
    on_ranks(2, [&](const auto& comm) {
        Writer writer(target.path, comm, {.on_gap = OnGap::raise});
        const Index rank = comm->rank();
        writer.write("u", {5}, {{3 * rank}, {2}}, std::array{1, 2});
        try {
            writer.end_step();
            CHECK(false);
        } catch (const CoverageError& error) {
            CHECK(error.coverage().gaps() == std::vector{Box{{2}, {1}}});
        }
        writer.write("u", {4 + rank}, {{2 * rank}, {2}}, std::array{1, 2});
        writer.set_attribute("", "rank", rank);
        writer.write_value("time", 1.0);
        const std::string why = check::thrown<std::invalid_argument>([&] { writer.close(); });
        CHECK(why.find("/u is not stored") != why.npos && why.find("/rank is not") != why.npos);
    });
    const File file(target.path);
    CHECK(file.names(0) == std::vector<std::string>{"/u"});
    CHECK(file.names(1) == std::vector<std::string>{"/time"});
    CHECK(!file.group().has_attribute("rank") && !file.writer_active());
}

TEST(each_filter_decodes_what_it_has_encoded) {
    std::mt19937 random(1);
    const Filter shuffle = hdf5_filter(2, {4}, "");
    const Codec codecs[] = {{shuffle, hdf5_filter(1, {4}, ""), hdf5_filter(3, {}, "")},
                            {hdf5_filter(32000, {}, "")},
                            {hdf5_filter(32004, {1000}, "")},
                            {shuffle, hdf5_filter(32015, {3}, "")}};
    for (const Codec& codec : codecs) {
        const Encoder encode = encoder_of(codec);
        for (const Index count : {1, 2, 3, 64, 9001}) {
            for (const unsigned variety : {1U, 7U, UINT32_MAX}) {
                std::vector<unsigned> cells(count);
                for (unsigned& cell : cells) cell = random() % variety;
                const BlockLayout block{data_type_of<unsigned>(), {&count, 1}};
                Buffer room;
                std::vector<unsigned> back(count);
                decode(codec, block, encode(block, std::as_bytes(std::span(cells)), room),
                       std::as_writable_bytes(std::span(back)));
                CHECK(back == cells);
            }
        }
    }
}
