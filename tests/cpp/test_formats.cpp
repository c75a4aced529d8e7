// The library reads every format through its catalogue.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "check.hpp"
#include "hyperslab/file.hpp"

using namespace hyperslab;

namespace {

const std::string samples = TEST_DATA "/releases/293c754/";
const std::string seeds = TEST_DATA "/../fuzz/inputs/hdf5/";

template <class Cell>
std::vector<Cell> all_of(const Dataset& dataset) {
    return dataset.read<Cell>(dataset.box());
}

TEST(an_archive_holds_what_it_was_converted_from) {
    const File archive(samples + "steps.npz");
    CHECK(archive.step_count() == 1 && archive.names().at(1) == "/step0/field");
    CHECK(all_of<double>(archive.dataset("step1//field")) ==
          all_of<double>(File(samples + "notes.bp").dataset("field", 1)));
    check::thrown<std::out_of_range>([&] { (void)archive.dataset("step1"); });
}

TEST(hdf5_gives_numbers_records_and_text) {
    const File file(samples + "tree.h5");
    CHECK(file.names() ==
          std::vector<std::string>{"/chunked", "/group/link", "/records", "/sparse", "/words"});
    CHECK(all_of<double>(file.dataset("chunked")) ==
          all_of<double>(File(samples + "notes.bp").dataset("field", 0)));
    CHECK(all_of<double>(file.dataset("group/link")) == all_of<double>(file.dataset("chunked")));
    CHECK(!file.dataset("sparse").coverage().complete());
    const Dataset words = file.dataset("words");
    CHECK(words.type().kind == DataType::Kind::text &&
          words.read_text(words.box()) == std::vector<std::string>{"a", "bc"});
    const std::string refusal =
        check::thrown<std::invalid_argument>([&] { (void)all_of<char>(words); });
    CHECK(refusal.find("tree.h5: /words") != std::string::npos);
}

TEST(groups_list_their_members_and_follow_links) {
    const Group group = File(seeds + "dense-latest.h5").group("g");
    CHECK(group.name() == "/g" && group.members().size() == 52 && group.members()[11] == "n10");
    CHECK(group.has_dataset("n7") && group.has_group("/") && !group.has_group("x"));
    CHECK(all_of<std::int64_t>(group.dataset("/g/./n7")) == std::vector<std::int64_t>{1});
    check::thrown<std::out_of_range>([&] { (void)group.group("x"); });
    CHECK(check::thrown<CorruptFileError>([&] { (void)group.group("far"); }).find("input") !=
          std::string::npos);
    check::thrown<UnsupportedError>([] { (void)File(seeds + "types-latest.h5").dataset("t"); });
}

TEST(attributes_come_in_any_type_of_number) {
    const Group group = File(seeds + "dense-latest.h5").group("g");
    CHECK(group.attribute_names().size() == 31 && group.attribute_names()[2] == "a2");
    CHECK(group.attribute("a29").value<float>() == 29 && group.attribute("a1").value<bool>());
    CHECK(group.attribute("huge").shape() == Extents{4200} && !group.has_attribute("b"));
    check::thrown<std::invalid_argument>([&] { (void)group.attribute("huge").value<int>(); });
    check::thrown<std::invalid_argument>([&] { (void)group.attribute("a1").value<std::string>(); });
    check::thrown<std::out_of_range>([&] { (void)group.attribute("b"); });

    const Dataset u = File(seeds + "types-earliest.h5").dataset("u");
    CHECK(u.attribute("unit").value<std::string>() == "m");
    CHECK(u.attribute("none").values<double>().empty());
    CHECK(u.read_text(u.box()) == std::vector<std::string>{"ab", "c"});
    check::thrown<UnsupportedError>([&] { (void)u.attribute("DIMENSION_LIST"); });
}

TEST(strides_other_types_and_pieces) {
    const Dataset cells = File(seeds + "arrays-latest.h5").dataset("fixed");
    CHECK(cells.read_strided<std::uint8_t>({{1, 0}, {11, 3}}, {5, 2}) ==
          std::vector<std::uint8_t>{3, 5, 18, 20, 33, 35});
    CHECK(cells.coverage(cells.box(), {7, 3}).selected_cells() == 3);
    check::thrown<std::invalid_argument>([&] { (void)all_of<float>(cells); });
    check::thrown<std::invalid_argument>([&] { (void)cells.astype<std::complex<float>>(); });

    std::vector<float> seen;
    cells.astype<float>().pieces<float>(
        {{2, 0}, {10, 3}},
        [&](const Box& box, std::span<float> piece) {
            CHECK(piece.size() <= 8 &&
                  piece[0] == static_cast<float>(3 * box.start[0] + box.start[1]));
            seen.insert(seen.end(), piece.begin(), piece.end());
        },
        32);
    std::ranges::sort(seen);
    CHECK(seen.size() == 30 && seen.front() == 6 && std::ranges::adjacent_find(seen) == seen.end());
}

TEST(a_fill_value_is_of_the_type_that_is_read) {
    const Dataset sparse = File(seeds + "arrays-latest.h5").dataset("paged").astype<double>();
    const double gap = -0.5;
    const BytesView bytes = std::as_bytes(std::span(&gap, 1));
    const ReadOptions options{.on_gap = OnGap::fill, .fill_value = {bytes.begin(), bytes.end()}};
    const Box box{{1049}, {2}};
    CHECK(sparse.read<double>(box, options) == std::vector{gap, 1.0});
    CHECK(sparse.distribute<double>(box, {}, options).data == std::vector{gap, 1.0});
    check::thrown<CoverageError>([&] { (void)sparse.read<double>(box); });
    CHECK(sparse.block_count() == 1 && sparse.block_box(0) == Box{{1050}, {1}});
    CHECK(!sparse.block_writer(0) && !sparse.block_extremes(0));
}

TEST(blocks_tell_their_writers_and_extremes) {
    const Dataset field = File(samples + "ranks.bp").dataset("field", 1);
    const std::size_t last = field.block_count() - 1;
    CHECK(field.block_writer(0) == 0 && field.block_writer(last) == 1);
    const auto [lowest, highest] = std::ranges::minmax(field.read<double>(field.block_box(last)));
    CHECK(field.block_extremes(last) == std::pair(lowest, highest));
    CHECK(field.block_extremes<int>(last) == std::pair<int, int>(lowest, highest));
    CHECK(field.step() == 1 && field.iteration() == 1);
    check::thrown<std::out_of_range>([&] { (void)field.block_box(last + 1); });
}

TEST(threads_share_a_file_and_its_virtual_datasets) {
    const File file(seeds + "virtual-latest.h5");
    std::vector<std::jthread> threads;
    std::atomic<int> right{0};
    for (Index row = 0; row < 4; ++row) {
        threads.emplace_back([&, row] {
            for (int i = 0; i < 20; ++i) {
                const auto cells =
                    file.dataset("v").read_strided<std::int16_t>({{row, 0}, {1, 12}}, {1, 2});
                right += cells.back() == 6 * row + 5 && file.names().size() == 4 ? 1 : 0;
            }
        });
    }
    threads.clear();
    CHECK(right == 80);
}

TEST(a_series_of_files_grows_and_is_followed) {
    namespace fs = std::filesystem;
    const fs::path folder = fs::temp_directory_path() / concat("hyperslab-series-", getpid());
    fs::create_directories(folder);
    const auto add = [&](const char* name) { fs::copy(samples + "tree.h5", folder / name); };
    add("run_100.h5");
    add("run_20.h5");
    std::ofstream(folder / "run_300.h5").flush();

    const File series(folder / "run_%T.%E");
    CHECK(series.iterations() == std::vector<std::uint64_t>{20, 100} && series.writer_active());
    CHECK(series.dataset("chunked").iteration() == 20 && series.names().size() == 5);
    std::vector<std::uint64_t> seen;
    const auto visit = [&](const Group& root) {
        seen.push_back(root.iteration().value_or(0));
        if (seen.size() == 2 && fs::remove(folder / "run_300.h5")) add("run_300.h5");
    };
    series.follow(visit, {.until = 300});
    CHECK(seen == std::vector<std::uint64_t>{20, 100, 300} && !series.writer_active());
    check::thrown<TimeoutError>(
        [&] { series.follow(visit, {.timeout = std::chrono::seconds(0)}); });

    add("run_50.h5");
    series.refresh();
    CHECK(series.step_count() == 4 && series.group("group", 1).iteration() == 50);
    check::thrown<SystemError>([&] { File(folder / "other_%T.h5"); });
    fs::remove_all(folder);
}

TEST(following_a_closed_file_ends) {
    std::size_t steps = 0;
    File(samples + "ranks.bp").follow([&](const Group& root) { CHECK(root.step() == steps++); });
    CHECK(steps == 2);
}

TEST(a_circle_of_groups_ends_and_numbers_come_in_this_machines_order) {
    const File file(seeds + "groups.h5");
    CHECK(std::ranges::count(file.names(), "/a/b/x") == 1);
    CHECK(all_of<std::int16_t>(file.dataset("a/b/x")) == std::vector<std::int16_t>{0, 1, 2, 3});
}

}  // namespace
