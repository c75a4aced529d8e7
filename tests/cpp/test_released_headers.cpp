// A program written against the headers of release 293c754. Add to it, but change no line of it.
#include <algorithm>
#include <array>

#include "check.hpp"
#include "hyperslab/file.hpp"

namespace hs = hyperslab;

namespace {

constexpr const char* samples = TEST_DATA "/releases/293c754/";

class OwnCommunicator final : public hs::Communicator {
   public:
    [[nodiscard]] int rank() const override { return 0; }
    [[nodiscard]] int size() const override { return 1; }
    [[nodiscard]] int ranks_on_node() const override { return 1; }
    void broadcast(hs::MutableBytesView /*data*/, int /*root*/) const override {}
    void all_reduce(std::span<std::int64_t> /*numbers*/, Reduction /*how*/) const override {}
    void all_gather(hs::BytesView own, hs::MutableBytesView gathered) const override {
        std::ranges::copy(own, gathered.begin());
    }
    void all_to_all(hs::BytesView sent, std::span<const int> /*sent_bytes*/,
                    hs::MutableBytesView received,
                    std::span<const int> /*received_bytes*/) const override {
        std::ranges::copy(sent, received.begin());
    }
};

}  // namespace

TEST(boxes_and_types) {
    const hs::Box box{.start = {1, 2}, .count = {3, 4}};
    CHECK(box.rank() == 2 && box.size() == hs::cell_count(box.count));
    CHECK(hs::intersection(box, {{0, 0}, {2, 3}}) == hs::Box{{1, 2}, {1, 1}});
    CHECK(hs::to_string(box) == "[1:4, 2:6]" && hs::to_string(box.count) == "(3, 4)");
    CHECK(hs::max_rank >= 32 && hs::max_extent >= (hs::Index{1} << 62) - 1);
    CHECK(hs::Communicator::max_message_bytes > 0 && hs::serial_communicator()->size() == 1);
    const hs::DataType real{.kind = hs::DataType::Kind::real, .size_bytes = 8, .swapped = false};
    CHECK(hs::data_type_of<double>() == real);
}

TEST(reading) {
    const hs::File file(hs::concat(samples, "ranks.bp"), std::make_shared<OwnCommunicator>());
    CHECK(file.step_count() == 2 && std::ranges::count(file.names(1), "/field") == 1);
    const hs::Dataset field = file.dataset("field", 1);
    CHECK(field.shape() == hs::Extents{6, 4} && field.type() == hs::data_type_of<double>());
    CHECK(!field.is_local() && field.block_count() == 6 && field.block(0).box().size() == 4);

    const hs::Box pair{{1, 1}, {1, 2}};
    std::array<double, 2> alone{};
    std::array<double, 2> together{};
    field.read(pair, std::span<double>(alone));
    field.read_collective(pair, std::span<double>(together));
    CHECK(alone == std::array{6.0, 7.0} && together == alone);
    CHECK(field.read<double>(pair) == field.read_collective<double>(pair));

    const hs::Layout layout{.grid = {1, 0}, .halo = {1, 0}, .periodic = {true, false}};
    const hs::Part<double> part = field.distribute<double>(field.box(), layout);
    const hs::Placement& placement = part;
    CHECK(placement.box == field.box() && placement.shape == hs::Extents{8, 4});
    CHECK(placement.interior_start == hs::Extents{1, 0} && part.data[0] == 21);

    const hs::Stats stats = field.stats(pair);
    CHECK(stats.count == 2 && stats.nans == 0 && stats.min == 6 && stats.max == 7);
    CHECK(stats.sum == 13 && stats.mean == 6.5 && stats.std == 0.5);
    CHECK(field.histogram(field.box(), {0, 10, 100}) == std::vector<hs::Index>{9, 15});
}

TEST(coverage_and_errors) {
    hs::Warnings heard;
    const hs::FileOptions options{.on_warning = [&](const std::string& s) { heard.push_back(s); }};
    const hs::File file(hs::concat(samples, "faulty.bp"), hs::serial_communicator(), options);
    const hs::Dataset u = file.dataset("u");
    const hs::Coverage coverage = u.coverage();
    CHECK(!coverage.complete() && coverage.exact() && u.coverage({{0}, {2}}).complete());
    CHECK(coverage.selected_cells() == 8 && coverage.missing_cells() == 3);
    CHECK(coverage.overlap_cells() == 1 && coverage.outside_cells() == 0);
    CHECK(coverage.gaps() == std::vector{hs::Box{{5}, {3}}} && !coverage.report().empty());
    const hs::Overlap overlap = coverage.overlaps().at(0);
    CHECK(overlap.box == hs::Box{{2}, {1}} && overlap.blocks == std::vector<std::size_t>{0, 1});

    const hs::ReadOptions lenient{.on_gap = hs::OnGap::warn,
                                  .on_overlap = hs::OnOverlap::last,
                                  .fill_value = hs::Bytes(8, std::byte{255}),
                                  .threads = 1};
    CHECK(u.read<std::int64_t>(u.box(), lenient).back() == -1 && heard.size() == 1);
    check::thrown<hs::CoverageError>([&] { return u.read<std::int64_t>(u.box()); });
    CHECK(hs::CoverageError("text", coverage).coverage().missing_cells() == 3);
    check::thrown<hs::SystemError>([] { return hs::File("no such file"); });
    const hs::SystemError refusal(2, "path", "text");
    CHECK(refusal.code() == 2 && refusal.path() == "path");
    const auto fail = [] { throw hs::CorruptFileError("text"); };
    CHECK(check::thrown<hs::Error>([&] { hs::with_context([] { return "a"; }, fail); }) ==
          "a: text");
    static_assert(std::is_base_of_v<hs::Error, hs::UnsupportedError>);
}
