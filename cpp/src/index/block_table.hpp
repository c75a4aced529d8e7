// The one thing that a format produces, and that reading, coverage and ranks work on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "codec/codec.hpp"
#include "geometry/box_list.hpp"
#include "geometry/selection.hpp"
#include "hyperslab/data_type.hpp"
#include "hyperslab/error.hpp"
#include "index/box_index.hpp"
#include "index/lazy_sections.hpp"
#include "io/storage.hpp"

namespace hyperslab {

class BlockFinder;

/// Where one block's bytes are.
struct BlockRecord {
    static constexpr std::uint32_t plain = UINT32_MAX;
    static constexpr std::int32_t unknown_writer = -1;

    std::uint64_t offset = 0;
    /// `BlockTable::add` works it out for a plain block.
    std::uint64_t stored_bytes = 0;
    std::uint32_t source = 0;     ///< a place in `BlockTable::sources`
    std::uint32_t codec = plain;  ///< a place in `BlockTable::codecs`
    std::int32_t writer = unknown_writer;
};

/// The blocks of one array in one step, in the file's order: where they overlap, the later wins.
/// A format fills it in, and from then on it is immutable and shared among threads.
struct BlockTable {
    /// Throws UnsupportedError or CorruptFileError if the shape is beyond the limits of box.hpp.
    BlockTable(std::shared_ptr<Storage> storage, std::string name, DataType type, Extents shape);

    std::shared_ptr<Storage> storage;
    std::string name;
    /// -1 where the format has no steps.
    Index step = -1;
    DataType type;
    Extents shape;

    /// The blocks stand alone, each starting at 0, and `shape` gives only their number of axes.
    /// Read them through `single_block`.
    bool local = false;
    /// The table says where blocks lie, but its records lead to no cells. See `outline_table`.
    bool outline = false;
    /// False if cells inside a block may never have been written.
    bool exact = true;
    /// Blocks reach past the shape by design, as HDF5's edge chunks do.
    bool padded_edges = false;
    /// Within a block the first axis varies fastest.
    bool column_major = false;
    /// If not 0, each run of this many stored bytes is reversed on reading.
    std::size_t swap_unit_bytes = 0;
    /// One cell, or empty for zeros.
    Bytes fill_value;
    /// For a table made by `single_block`, that block's number in the array; else -1.
    Index only_block = -1;

    /// If not null, the table lacks blocks, and those that it has are not numbered as the array's.
    /// See lazy_table.hpp.
    std::shared_ptr<const BlockFinder> finder;
    /// It has none yet. A read and a coverage look up theirs; all else needs `whole_table`.
    bool lazy = false;
    /// If it was looked up for a box, that box.
    std::optional<Box> known_box;

    std::vector<std::shared_ptr<const Source>> sources;
    /// Empty, or for each source the storage that watches its file.
    std::vector<std::shared_ptr<Storage>> source_storages;
    std::vector<Codec> codecs;
    BoxList boxes;
    std::vector<BlockRecord> blocks;
    /// Empty, or per block two cells of `type`: the writer's minimum and maximum.
    Bytes min_max;
    /// Empty, or per block whether its `min_max` is known.
    std::vector<bool> has_min_max;
    /// Not for formats to fill in; see `sections_of`.
    LazySections sections;

    struct Origin {
        std::shared_ptr<const BlockTable> table;
        std::size_t first_block;
    };
    /// For a table that is composed of others: whose blocks it has, in order.
    std::vector<Origin> origins;

    /// Appends a block. Throws CorruptFileError if its numbers are negative, overflow, or do not
    /// fit the table. Add its source and codec first.
    void add(ExtentsView start, ExtentsView count, BlockRecord record);

    [[nodiscard]] std::size_t ndim() const { return shape.size(); }
    [[nodiscard]] std::uint64_t decoded_bytes(std::size_t block) const {
        return static_cast<std::uint64_t>(boxes[block].size()) * type.size_bytes;
    }
    /// The axis that varies `depth`-th slowest within a block.
    [[nodiscard]] std::size_t stored_axis(std::size_t depth) const {
        return column_major ? ndim() - 1 - depth : depth;
    }
    /// Those of the first source, which the others are taken to share.
    [[nodiscard]] RequestLimits limits() const {
        return sources.empty() ? RequestLimits() : sources.front()->limits();
    }
    /// The table in which its format described a block, and its number there.
    [[nodiscard]] std::pair<const BlockTable&, std::size_t> origin_of(std::size_t block) const;
    /// A block's minimum and maximum as two cells, or nothing if they are not known.
    [[nodiscard]] BytesView extremes(std::size_t block) const {
        if (min_max.empty() || (!has_min_max.empty() && !has_min_max[block])) return {};
        return BytesView(min_max).subspan(2 * block * type.size_bytes, 2 * type.size_bytes);
    }
    /// A block's box without the padding of an edge.
    [[nodiscard]] Box written_box(std::size_t block) const;
    /// The blocks that hold a selected cell, in rising order.
    [[nodiscard]] std::vector<std::uint32_t> find(const Selection& selection) const;
    /// The boxes of some blocks in selection space.
    [[nodiscard]] BoxList project(const Selection& selection,
                                  std::span<const std::uint32_t> chosen) const;
    /// For messages: "sim.bp: /fields/E at step 3".
    [[nodiscard]] std::string label() const;
    /// Both labels, as the context of an error.
    [[nodiscard]] std::string label(std::size_t block) const;
    /// Throws std::invalid_argument if the file is closed or the table is an outline.
    void check_readable() const;
    /// Throws CorruptFileError if a file that holds one of these blocks has changed.
    void check_unchanged(std::span<const std::uint32_t> used) const;
    /// For messages: "block 7 (writer rank 2)", or "the block" if its number is not known.
    [[nodiscard]] std::string block_label(std::size_t block) const;

   private:
    LazyBoxIndex index_;
};

using TablePtr = std::shared_ptr<const BlockTable>;

/// One block as an array of its own, without the padding of an edge.
TablePtr single_block(const BlockTable& table, std::size_t block);

/// An empty table for checking the coverage of blocks that cannot be read through it.
std::shared_ptr<BlockTable> outline_table(std::string file, std::string name, Extents shape);

}  // namespace hyperslab
