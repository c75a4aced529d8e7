// The library reads every format through its catalogue.
#include <algorithm>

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

TEST(hdf5_gives_numbers_and_names_what_it_cannot_give) {
    const File file(samples + "tree.h5");
    CHECK(file.names() ==
          std::vector<std::string>{"/chunked", "/group/link", "/records", "/sparse", "/words"});
    CHECK(all_of<double>(file.dataset("chunked")) ==
          all_of<double>(File(samples + "notes.bp").dataset("field", 0)));
    CHECK(!file.dataset("sparse").coverage().complete());
    for (const std::string name : {"/group/link", "/records"}) {
        const std::string refusal =
            check::thrown<UnsupportedError>([&] { (void)file.dataset(name); });
        CHECK(refusal.find("tree.h5: " + name) != std::string::npos);
    }
    check::thrown<UnsupportedError>([] { File(seeds + "latest.h5"); });
}

TEST(a_circle_of_groups_ends_and_numbers_come_in_this_machines_order) {
    const File file(seeds + "groups.h5");
    CHECK(std::ranges::count(file.names(), "/a/b/x") == 1);
    CHECK(all_of<std::int16_t>(file.dataset("a/b/x")) == std::vector<std::int16_t>{0, 1, 2, 3});
}

}  // namespace
