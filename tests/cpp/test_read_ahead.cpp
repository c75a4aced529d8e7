// Reads from a file of which the page cache has nothing.
#include <algorithm>
#include <mutex>

#include "check.hpp"
#include "read/block_cells.hpp"
#include "read/read.hpp"

using namespace hyperslab;

namespace {

std::byte byte_at(std::uint64_t offset) { return static_cast<std::byte>(offset % 251); }

class ColdSource final : public Source {
   public:
    explicit ColdSource(std::size_t size_bytes) : announced_(size_bytes) {}

    void read(std::uint64_t offset, MutableBytesView out) const override {
        const std::scoped_lock lock(mutex_);
        for (std::byte& byte : out) {
            surprises_ += announced_.at(offset) == 0;
            byte = byte_at(offset++);
        }
    }
    std::size_t read_cached(std::uint64_t, MutableBytesView) const override { return 0; }
    void announce(std::uint64_t offset, std::uint64_t size_bytes) const override {
        const std::scoped_lock lock(mutex_);
        for (; size_bytes > 0; --size_bytes) ++announced_.at(offset++);
    }
    void require(std::uint64_t, std::uint64_t) const override {}
    std::uint64_t size_bytes() const override { return announced_.size(); }
    const std::string& path() const override { return path_; }

    /// How many bytes were read unannounced.
    std::size_t surprises() const { return surprises_; }
    int most_announcements() const { return std::ranges::max(announced_); }

   private:
    std::string path_ = "cold";
    mutable std::mutex mutex_;
    mutable std::vector<std::uint8_t> announced_;
    mutable std::size_t surprises_ = 0;
};

/// One plain block of single bytes.
std::shared_ptr<BlockTable> table_on(std::shared_ptr<const Source> source, const Extents& shape) {
    auto table = std::make_shared<BlockTable>(std::make_shared<Storage>("cold"), "/x",
                                              DataType{DataType::Kind::unsigned_integer, 1}, shape);
    table->sources.push_back(std::move(source));
    table->add(Extents(shape.size()), shape, {0, table->sources[0]->size_bytes()});
    return table;
}

TEST(a_read_that_skips_announces_each_request_once) {
    for (const int threads : {1, 3}) {
        const Extents shape{80, 50000};
        const auto source = std::make_shared<ColdSource>(cell_count(shape));
        const Selection selection{{AxisSelection::range(1, 40, 2), AxisSelection::range(7, 3000)}};
        Bytes cells(40 * 3000);
        CHECK(read(table_on(source, shape), selection,
                   ArrayView::dense(cells.data(), selection.counts(), 1), {.threads = threads})
                  .empty());
        for (std::size_t i = 0; i < cells.size(); ++i) {
            CHECK(cells[i] == byte_at((i / 3000 * 2 + 1) * 50000 + 7 + i % 3000));
        }
        CHECK(source->most_announcements() == 1);
        CHECK(threads > 1 || source->surprises() == 0);
    }
}

TEST(a_window_of_unlimited_size_holds_a_whole_run) {
    const auto table = table_on(std::make_shared<ColdSource>(1000), {1000});
    const Selection all = Selection::all(table->shape);
    for (const Index first : {0, 1, 2, 500}) {
        const Box run{{first}, {400}};
        std::vector<Box> windows;
        BlockCells(*table, 0, all)
            .for_each_window(Corners(run).view(), 0, INT64_MAX, [&](BoxView window) {
                windows.push_back(window.box());
                CHECK(windows == std::vector{run});
            });
        CHECK(windows.size() == 1);
    }
}

}  // namespace
