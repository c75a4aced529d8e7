// One block as the metadata of any BP version describes it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "format/bp/element_type.hpp"
#include "format/catalog.hpp"
#include "hyperslab/error.hpp"
#include "index/block_table.hpp"

namespace hyperslab::bp {

enum class Kind : std::uint8_t {
    global_array,
    /// Blocks that stand alone.
    local_array,
    /// Blocks stacked along the axis whose extent is `joined_extent`.
    joined_array,
    global_value,
    /// One element per block, shown as an array of one axis.
    local_value,
};

inline constexpr std::uint64_t joined_extent = UINT64_MAX - 1;

/// Per axis, in the writer's order. Only the first `StoredBlock::ndim` are set.
using Axes = std::array<std::uint64_t, max_ndim>;

/// The views and pointers hold only while the block is being visited.
struct StoredBlock {
    Kind kind = Kind::global_array;
    DataType type;
    /// Of a struct; may be null.
    const std::vector<Field>* members = nullptr;

    std::size_t ndim = 0;
    Axes shape;
    Axes start;
    Axes count;
    bool column_major = false;
    /// Where blocks disagree on the shape, the last one with this flag decides.
    bool sets_shape = true;
    /// No later block has `sets_shape`.
    bool shape_final = false;
    /// A guess at how many blocks the step has, to reserve room.
    std::size_t expected_blocks = 1;

    /// Of a value; in the dataset's byte order, like the extremes, which may be empty.
    BytesView value;
    BytesView min;
    BytesView max;
    /// In BP5, its record has a place for extremes, even if that is empty.
    bool has_statistics = false;

    /// False for an array that was described, but whose cells were not stored.
    bool has_payload = true;
    std::uint64_t subfile = 0;
    std::uint64_t offset = 0;
    /// The operator, or null; `stored_bytes` counts only with one.
    const Filter* filter = nullptr;
    std::uint64_t stored_bytes = 0;
    std::int32_t writer = BlockRecord::unknown_writer;

    [[nodiscard]] bool is_value() const {
        return kind == Kind::global_value || kind == Kind::local_value;
    }
    /// Throws UnsupportedError beyond `max_ndim`.
    void set_ndim(std::uint64_t axes) {
        if (axes > max_ndim) {
            throw UnsupportedError(concat("a block has ", axes, " axes; the limit is ", max_ndim));
        }
        ndim = axes;
    }
};

/// Returns whether to go on to the next block.
using BlockVisitor = std::function<bool(const StoredBlock&)>;

}  // namespace hyperslab::bp
