// The C++ interface for reading, and the exchange of blocks.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>

#include "check.hpp"
#include "comm/messages.hpp"
#include "hyperslab/file.hpp"
#include "thread_ranks.hpp"

using namespace hyperslab;

namespace {

const char* const blosc_file = TEST_DATA "/bp-versions/bp5-2.8.3-blosc.bp";

/// Runs `body(dataset, rank)` on three ranks. A failed check ends the program.
template <class Body>
void on_three_ranks(const Body& body) {
    on_ranks(
        3, [&](const auto& comm) { body(File(blosc_file, comm).dataset("z2", 0), comm->rank()); });
}

}  // namespace

TEST(a_file_lists_its_datasets_and_refuses_others) {
    const File file(blosc_file);
    CHECK(std::ranges::count(file.names(), "/z2") == 1);
    CHECK(file.dataset("z2").coverage().complete());
    check::thrown<std::out_of_range>([&] { return file.dataset("absent"); });
    check::thrown<std::out_of_range>([&] { return file.dataset("z2", file.step_count()); });
    check::thrown<SystemError>([] { return File(TEST_DATA "/absent.bp"); });
}

TEST(a_read_checks_its_type_and_its_memory) {
    const Dataset dataset = File(blosc_file).dataset("z2");
    check::thrown<std::invalid_argument>([&] { return dataset.read<std::int8_t>(dataset.box()); });
    double few[2];
    check::thrown<std::invalid_argument>(
        [&] { dataset.read(dataset.box(), std::span<double>(few)); });
}

TEST(periodic_halos_equal_a_serial_read) {
    on_three_ranks([](const Dataset& dataset, int /*rank*/) {
        const std::vector<double> all = dataset.read<double>(dataset.box());
        const Layout layout{.halo = Extents(dataset.shape().size(), 2),
                            .periodic = std::vector(dataset.shape().size(), true)};
        const Part<double> part = dataset.distribute<double>(dataset.box(), layout);
        CHECK(!part.data.empty());
        for (Index cell = 0; cell < std::ssize(part.data); ++cell) {
            Index source = 0;
            Index stride = 1;
            Index rest = cell;
            for (std::size_t axis = part.shape.size(); axis-- > 0; rest /= part.shape[axis]) {
                const Index extent = dataset.shape()[axis];
                const Index at = part.box.start[axis] - 2 + rest % part.shape[axis];
                source += (at + 2 * extent) % extent * stride;
                stride *= extent;
            }
            CHECK(part.data[cell] == all[source]);
        }
        CHECK(dataset.read_collective<double>(dataset.box()) == all);
    });
}

TEST(reductions_cover_every_cell) {
    on_three_ranks([](const Dataset& dataset, int /*rank*/) {
        const std::vector<double> all = dataset.read<double>(dataset.box());
        const Stats stats = dataset.stats(dataset.box());
        CHECK(stats.count == std::ssize(all) && stats.max == std::ranges::max(all));
        const auto counts = dataset.histogram(dataset.box(), {stats.min, stats.mean, stats.max});
        CHECK(counts[0] == std::ranges::count_if(all, [&](double x) { return x < stats.mean; }));
        CHECK(counts[0] + counts[1] == stats.count);
    });
}

TEST(reductions_along_axes_equal_plain_loops) {
    on_three_ranks([](const Dataset& dataset, int /*rank*/) {
        const std::vector<double> all = dataset.read<double>(dataset.box());
        const std::size_t width = all.size() / dataset.shape()[0];
        const Reduced<double> highest = dataset.reduce(Op::max, dataset.box(), {0});
        std::vector<double> expected(width, -HUGE_VAL);
        for (std::size_t i = 0; i < all.size(); ++i) {
            expected[i % width] = std::max(expected[i % width], all[i]);
        }
        CHECK(highest.values == expected && highest.shape.size() + 1 == dataset.shape().size());
        const auto counts = dataset.coarsen<Index>(Op::count, dataset.box(), dataset.shape());
        CHECK(counts.values == std::vector{std::ssize(all)});
        check::thrown<std::exception>([&] { return dataset.reduce(Op::sum, dataset.box(), {9}); });
    });
}

TEST(one_ranks_failure_is_that_of_all) {
    on_three_ranks([](const Dataset& dataset, int rank) {
        Box box = dataset.box();
        box.count[0] += rank == 2 ? 1 : 0;
        CHECK(check::thrown<std::out_of_range>([&] {
                  return dataset.read_collective<double>(box);
              }).starts_with("rank 2: "));
        CHECK(check::thrown<std::invalid_argument>([&] {
                  return dataset.stats(box);
              }).find("the same arguments") != std::string::npos);
    });
}
