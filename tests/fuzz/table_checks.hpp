// Takes a table that a parser made of any bytes on through coverage and reading, and compares a few
// cells with a model.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>
#include <random>
#include <utility>

#include "index/coverage.hpp"
#include "read/read.hpp"

namespace hyperslab::fuzz {

/// Larger cells and decoded blocks would only make the fuzzer slow.
inline constexpr std::size_t max_cell_bytes = 256;
inline constexpr std::uint64_t max_decoded_bytes = std::uint64_t{1} << 20;

inline void require(bool condition) {
    if (!condition) std::abort();
}

/// The same table, with noise in place of the data files that the input does not hold.
inline TablePtr with_noise(const BlockTable& table) {
    static const std::shared_ptr<const Source> noise = [] {
        Bytes bytes(std::size_t{1} << 17);
        std::ranges::generate(bytes, [next = std::minstd_rand()]() mutable {
            return static_cast<std::byte>(next());
        });
        return memory_source(std::move(bytes));
    }();
    auto copy = std::make_shared<BlockTable>(table);
    for (auto& source : copy->sources) {
        if (!source->path().empty()) source = noise;
    }
    return copy;
}

inline void check_coverage(const TablePtr& table) {
    const Coverage coverage = find_coverage(table, Selection::all(table->shape));
    Index missing = 0;
    Index overlapping = 0;
    for (const Box& gap : coverage.gaps()) missing += gap.size();
    for (const Overlap& overlap : coverage.overlaps()) overlapping += overlap.box.size();
    require(missing == coverage.missing_cells() && overlapping == coverage.overlap_cells());
    require(coverage.complete() || !coverage.report().empty());
}

/// Up to 3 cells on each of the last 3 axes, around the start of the last block.
inline Box window_of(const BlockTable& table) {
    Box window{Extents(table.ndim()), Extents(table.ndim())};
    for (std::size_t axis = 0; axis < table.ndim(); ++axis) {
        const Index count = std::min<Index>(table.shape[axis], axis + 3 < table.ndim() ? 1 : 3);
        const Index start =
            table.blocks.empty() ? 0 : table.boxes[table.blocks.size() - 1].lo(axis);
        window.start[axis] = std::clamp<Index>(start - count / 2, 0, table.shape[axis] - count);
        window.count[axis] = count;
    }
    return window;
}

inline std::optional<std::size_t> last_block_with(const BlockTable& table, BoxView cell) {
    for (std::size_t block = table.blocks.size(); block-- > 0;) {
        if (table.boxes[block].contains(cell)) return block;
    }
    return std::nullopt;
}

inline Bytes plain_cell(const BlockTable& table, std::size_t block, BoxView cell) {
    const BoxView box = table.boxes[block];
    Index place = 0;
    for (std::size_t i = 0; i < table.ndim(); ++i) {
        const std::size_t axis = table.column_major ? table.ndim() - 1 - i : i;
        place = place * box.count(axis) + (cell.lo(axis) - box.lo(axis));
    }
    Bytes bytes(table.type.size_bytes);
    const BlockRecord& record = table.blocks[block];
    table.sources[record.source]->read(record.offset + place * bytes.size(), bytes);
    if (table.swap_unit_bytes > 0) swap_bytes(bytes, table.swap_unit_bytes);
    return bytes;
}

inline bool is_cheap(const Read& read) {
    const BlockTable& table = read.plan().table();
    return std::ranges::all_of(read.plan().state().blocks, [&](std::uint32_t block) {
        return table.blocks[block].codec == BlockRecord::plain ||
               table.decoded_bytes(block) <= max_decoded_bytes;
    });
}

inline void check_read(const TablePtr& table) {
    const std::size_t cell_bytes = table->type.size_bytes;
    if (cell_bytes == 0 || cell_bytes > max_cell_bytes) return;
    const Box window = window_of(*table);
    const ReadOptions options{.on_gap = OnGap::fill, .threads = 1};
    const Read read(table, Selection::of(window), options);
    if (!is_cheap(read)) return;
    Bytes cells(window.size() * cell_bytes, std::byte{0xA5});
    static_cast<void>(read.into(ArrayView::dense(cells.data(), window.count, cell_bytes)));

    Index missing = 0;
    BytesView unchecked = cells;
    for_each_slab(Corners(window).view(), 1, [&](BoxView cell) {
        const BytesView got = unchecked.first(cell_bytes);
        unchecked = unchecked.subspan(cell_bytes);
        const std::optional<std::size_t> block = last_block_with(*table, cell);
        if (!block) {
            ++missing;
            require(std::ranges::equal(got, fill_cell(*table, options)));
        } else if (table->blocks[*block].codec == BlockRecord::plain) {
            require(std::ranges::equal(got, plain_cell(*table, *block, cell)));
        }
    });
    require(missing == read.plan().coverage().missing_cells());
}

/// A mutation leaves most of an input's tables as they were, and checking them all again would make
/// the fuzzer 20 times slower.
inline bool seen_lately(const BlockTable& table) {
    static std::array<std::uint64_t, 1U << 16> seen{};
    std::uint64_t hash = 1;
    const auto mix = [&](auto... numbers) {
        ((hash = std::rotl(hash ^ static_cast<std::uint64_t>(numbers), 29) * 0x9E3779B97F4A7C15U),
         ...);
    };
    mix(table.type.size_bytes, table.swap_unit_bytes, table.column_major, table.local);
    for (const Index extent : table.shape) mix(extent);
    for (std::size_t block = 0; block < table.blocks.size(); ++block) {
        const BlockRecord& record = table.blocks[block];
        mix(record.offset, record.stored_bytes, record.codec);
        for (std::size_t axis = 0; axis < table.ndim(); ++axis) {
            mix(table.boxes[block].lo(axis), table.boxes[block].hi(axis));
        }
    }
    return std::exchange(seen[hash >> 48], hash) == hash;
}

/// Aborts on a wrong answer. A refusal is a right one.
inline void check_table(const BlockTable& parsed) {
    if (seen_lately(parsed) || (parsed.local && parsed.blocks.empty())) return;
    TablePtr table = with_noise(parsed);
    if (table->local) table = single_block(*table, table->blocks.size() - 1);
    for (const auto check : {check_coverage, check_read}) {
        try {
            check(table);
        } catch (const Error&) {
            continue;
        }
    }
}

}  // namespace hyperslab::fuzz
