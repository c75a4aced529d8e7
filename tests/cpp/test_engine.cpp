// Coverage and reads of random tables, against a model that goes cell by cell.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "check.hpp"
#include "read/conflicts.hpp"
#include "read/read.hpp"

using namespace hyperslab;

namespace {

using Cell = std::uint32_t;
constexpr Cell fill = 0xF1F2F3F4;

class Random {
   public:
    explicit Random(int seed) : engine_(seed) {}
    Index below(Index limit) {
        return static_cast<Index>(engine_() % static_cast<std::uint64_t>(limit));
    }
    bool one_in(Index chances) { return below(chances) == 0; }

   private:
    std::mt19937_64 engine_;
};

/// Calls `visit(coordinates)` for every cell of a shape, the last axis fastest or the first.
template <class Visit>
void each_cell(const Extents& shape, const Visit& visit, bool column_major = false) {
    Extents at(shape.size());
    for (Index left = cell_count(shape); left > 0; --left) {
        visit(at);
        for (std::size_t i = 0; i < at.size(); ++i) {
            const std::size_t axis = column_major ? i : at.size() - 1 - i;
            if (++at[axis] < shape[axis]) break;
            at[axis] = 0;
        }
    }
}

struct Model {
    struct State {
        Cell value = fill;
        int writes = 0;
        bool conflict = false;
    };
    std::shared_ptr<BlockTable> table;
    std::vector<State> cells;

    /// With `stripes`, that many thin blocks cross each other instead of a decomposition.
    Model(Random& random, const Extents& shape, int stripes = 0)
        : table(std::make_shared<BlockTable>(
              std::make_shared<Storage>("model", local_file_system(), 4096), "/x",
              DataType{DataType::Kind::unsigned_integer, 4}, shape)),
          cells(cell_count(shape)) {
        table->column_major = random.one_in(3);
        table->swap_unit_bytes = random.one_in(4) ? sizeof(Cell) : 0;
        table->codecs.push_back({{filter_kind("shuffle"), {sizeof(Cell)}, ""}});
        table->sources.emplace_back();
        coded_one_in_ = 1 + random.below(3) * 4;
        faults_one_in_ = random.one_in(3) ? INT64_MAX : 8;
        stale_one_in_ = random.one_in(2) ? INT64_MAX : 4;
        if (stripes == 0) {
            decompose(random, {Extents(shape.size()), shape}, static_cast<int>(random.below(8)));
        }
        for (int i = 0; i < stripes; ++i) write(random, stripe(random, shape));
        table->sources[0] = memory_source(std::move(stored_));
    }

    /// -1 outside the array.
    [[nodiscard]] Index place(const Extents& at) const {
        Index flat = 0;
        for (std::size_t axis = 0; axis < at.size(); ++axis) {
            if (at[axis] >= table->shape[axis]) return -1;
            flat = flat * table->shape[axis] + at[axis];
        }
        return flat;
    }

   private:
    [[nodiscard]] Box stripe(Random& random, const Extents& shape) const {
        Box box{Extents(shape.size()), shape};
        const std::size_t narrow = random.below(std::ssize(shape));
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (axis != narrow && !random.one_in(faults_one_in_)) continue;
            box.start[axis] = random.below(shape[axis]);
            box.count[axis] = axis == narrow ? 1 + random.one_in(9) : shape[axis] - box.start[axis];
        }
        return box;
    }

    void decompose(Random& random, Box box, int depth) {
        if (depth > 0 && box.ndim() > 0) {
            const std::size_t axis = random.below(static_cast<Index>(box.ndim()));
            Box other = box;
            box.count[axis] = random.below(box.count[axis] + 1);
            other.start[axis] += box.count[axis];
            other.count[axis] -= box.count[axis];
            if (random.one_in(2)) std::swap(box, other);
            decompose(random, box, depth - 1);
            decompose(random, other, depth - 1);
            return;
        }
        if (random.one_in(faults_one_in_)) return;
        if (random.one_in(faults_one_in_)) write(random, box);
        for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
            if (!random.one_in(faults_one_in_)) continue;
            box.start[axis] = std::max<Index>(0, box.start[axis] - random.below(3));
            box.count[axis] += random.below(4);
        }
        write(random, box);
    }

    void write(Random& random, const Box& box) {
        const bool stale = random.one_in(stale_one_in_);
        std::vector<Cell> values;
        const auto put = [&](Extents at) {
            for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] += box.start[axis];
            const Index flat = place(at);
            const auto value = static_cast<Cell>(flat * 7 + (stale && random.one_in(9) ? 1 : 0));
            values.push_back(table->swap_unit_bytes != 0 ? __builtin_bswap32(value) : value);
            if (flat < 0) return;
            State& cell = cells[flat];
            cell = {value, cell.writes + 1,
                    cell.conflict || (cell.writes > 0 && cell.value != value)};
        };
        each_cell(box.count, put, table->column_major);

        const BytesView bytes = std::as_bytes(std::span(values));
        const bool coded = random.one_in(coded_one_in_);
        stored_.resize(stored_.size() + random.below(2) * random.below(400));
        table->add(box.start, box.count,
                   {stored_.size(), bytes.size(), 0, coded ? 0 : BlockRecord::plain});
        for (std::size_t i = 0; i < bytes.size(); ++i) {
            stored_.push_back(
                bytes[coded ? i % values.size() * sizeof(Cell) + i / values.size() : i]);
        }
    }

    Bytes stored_;
    Index coded_one_in_;
    Index faults_one_in_;
    Index stale_one_in_;
};

bool holds(const Box& box, const Extents& at) {
    return intersection(box, {at, Extents(at.size(), 1)}).size() == 1;
}

/// Per axis, the coordinates in the order of the result.
std::vector<Extents> random_picks(Random& random, const Extents& shape) {
    std::vector<Extents> picks(shape.size());
    const bool whole = random.one_in(3);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (!whole && random.one_in(4)) {
            for (Index i = random.below(shape[axis] + 2); i > 0; --i) {
                picks[axis].push_back(random.below(shape[axis]));
            }
            continue;
        }
        const Index step = whole || random.one_in(2) ? 1 : 1 + random.below(5);
        const Index end = whole ? shape[axis] : shape[axis] - random.below(shape[axis]) / 2;
        for (Index at = whole ? 0 : random.below(shape[axis]) / 2; at < end; at += step) {
            picks[axis].push_back(at);
        }
    }
    return picks;
}

void check_read(const Model& model, const std::vector<Extents>& picks, int threads, bool boxes) {
    Selection selection;
    for (const Extents& axis : picks) selection.axes.push_back(AxisSelection::list(axis));
    const Extents counts = selection.counts();
    const Coverage coverage = find_coverage(model.table, selection);
    Bytes mask(cell_count(counts), std::byte{9});
    write_mask(coverage.state(), ArrayView::dense(mask.data(), counts, 1));
    const std::vector<Box> gaps = coverage.gaps();
    const std::vector<Overlap> overlaps = coverage.overlaps();

    std::vector<Cell> expected;
    Index missing = 0;
    Index overlapping = 0;
    Index conflicts = 0;
    each_cell(counts, [&](Extents at) {
        for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] = picks[axis][at[axis]];
        const Model::State& cell = model.cells[model.place(at)];
        CHECK(static_cast<int>(mask[expected.size()]) == std::min(cell.writes, 2));
        expected.push_back(cell.value);
        missing += cell.writes == 0;
        overlapping += cell.writes > 1;
        conflicts += cell.conflict;
        if (!boxes) return;
        CHECK(std::ranges::count_if(gaps, [&](const Box& gap) { return holds(gap, at); }) ==
              (cell.writes == 0));
        std::size_t blocks = 0;
        for (const Overlap& overlap : overlaps)
            blocks += holds(overlap.box, at) ? overlap.blocks.size() : 0;
        CHECK(static_cast<int>(blocks) == (cell.writes > 1 ? cell.writes : 0));
    });
    CHECK(coverage.missing_cells() == missing);
    CHECK(coverage.overlap_cells() == overlapping);
    CHECK(count_conflicts(coverage, threads) == conflicts);

    const BytesView fill_bytes = std::as_bytes(std::span(&fill, 1));
    for (const OnOverlap on_overlap : {OnOverlap::warn, OnOverlap::last}) {
        std::vector<Cell> result(expected.size());
        const Warnings warnings =
            read(model.table, selection, ArrayView::dense(result.data(), counts, sizeof(Cell)),
                 {OnGap::fill, on_overlap, {fill_bytes.begin(), fill_bytes.end()}, threads});
        CHECK(result == expected);
        CHECK(warnings.size() == (on_overlap == OnOverlap::warn && conflicts > 0));
    }
    if (missing > 0) check::thrown<CoverageError>([&] { return Read(model.table, selection, {}); });
}

TEST(small_tables_of_any_ndim) {
    for (int seed = 0; seed < 250; ++seed) {
        Random random(seed);
        Extents shape(random.below(5));
        for (Index& extent : shape) extent = 1 + random.below(shape.size() > 2 ? 6 : 24);
        const Model model(random, shape);
        for (int i = 0; i < 3; ++i) check_read(model, random_picks(random, shape), 1 + i, true);
    }
}

TEST(tables_large_enough_to_be_split_among_threads) {
    const Extents shapes[] = {{200000}, {300, 700}, {70, 40, 80}, {3, 70000}};
    for (int seed = 0; seed < 12; ++seed) {
        Random random(seed);
        const Extents& shape = shapes[seed % 4];
        const Model model(random, shape);
        check_read(model, random_picks(random, shape), 4, false);
    }
}

TEST(blocks_that_cross) {
    for (int seed = 0; seed < 60; ++seed) {
        Random random(seed);
        const Extents shape(2 + seed % 2, seed % 2 == 0 ? 24 : 9);
        const Model model(random, shape, 8 + static_cast<int>(random.below(30)));
        check_read(model, random_picks(random, shape), 1 + seed % 3, seed < 10);
    }
}

TEST(blocks_that_cross_too_often_for_their_boxes_to_be_listed) {
    int filled_first = 0;
    int overwritten = 0;
    for (const int seed : {1, 2}) {
        Random random(seed);
        const Extents shape{700, 700};
        const Model model(random, shape, 600);
        const Plan plan(model.table, Selection::all(shape), OnOverlap::warn);
        filled_first += plan.fills_first();
        overwritten += plan.overwrites();
        Extents all(700);
        std::iota(all.begin(), all.end(), 0);
        check_read(model, {all, all}, 1 + seed, false);
    }
    CHECK(filled_first > 0 && overwritten > 0);
}

TEST(a_box_shaped_gap_is_reported_as_one_box) {
    for (int seed = 0; seed < 100; ++seed) {
        Random random(seed);
        const Extents shape{9, 9, 9};
        Box hole{Extents(3), Extents(3)};
        for (std::size_t axis = 0; axis < 3; ++axis) {
            hole.start[axis] = random.below(6);
            hole.count[axis] = 1 + random.below(9 - hole.start[axis]);
        }
        const auto table = outline_table("model", "/x", shape);
        each_cell(shape, [&](const Extents& at) {
            if (!holds(hole, at)) table->add(at, Extents{1, 1, 1}, {});
        });
        CHECK(find_coverage(table, Selection::all(shape)).gaps() == std::vector{hole});
    }
}

TEST(a_duplicate_block_does_not_cancel_a_gap_past_32_bits) {
    const Index half = Index{1} << 30;
    const auto table = outline_table("model", "/x", {2 * half, 2 * half});
    table->add(Extents{0, 0}, Extents{half, 2 * half}, {});
    table->add(Extents{0, 0}, Extents{half, 2 * half}, {});
    const Coverage coverage = find_coverage(table, Selection::all(table->shape));
    CHECK(coverage.missing_cells() == 2 * half * half);
    CHECK(coverage.overlap_cells() == 2 * half * half);
}

TEST(impossible_blocks_are_refused) {
    const auto table = outline_table("model", "/x", {4, 4});
    for (const Box& box : {Box{{-1, 0}, {1, 1}}, Box{{0, 0}, {-1, 1}}, Box{{0}, {1}},
                           Box{{max_extent, 0}, {1, 1}}, Box{{0, 0}, {max_extent, max_extent}}}) {
        check::thrown<CorruptFileError>([&] { table->add(box.start, box.count, {}); });
    }
    CHECK(table->blocks.empty());
}

}  // namespace
