#pragma once

#include <complex>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "hyperslab/coverage.hpp"
#include "hyperslab/data_type.hpp"
#include "hyperslab/layout.hpp"
#include "hyperslab/options.hpp"
#include "hyperslab/reduction.hpp"
#include "hyperslab/stats.hpp"

namespace hyperslab {

struct BlockTable;
struct OpenFile;

/// The `DataType` of a C++ type. Any other type than a number is opaque, and only its size counts.
template <class Cell>
    requires std::is_trivially_copyable_v<Cell>
constexpr DataType data_type_of() {
    using enum DataType::Kind;
    if (std::is_floating_point_v<Cell>) return {real, sizeof(Cell)};
    if (std::is_integral_v<Cell>) {
        return {std::is_signed_v<Cell> ? signed_integer : unsigned_integer, sizeof(Cell)};
    }
    const bool is_complex =
        std::is_same_v<Cell, std::complex<float>> || std::is_same_v<Cell, std::complex<double>>;
    return {is_complex ? complex : opaque, sizeof(Cell)};
}

/// One rank's part of a dataset.
template <class Cell>
struct Part : Placement {
    /// In C order, of `shape`: the cells of `box` with their halo.
    std::vector<Cell> data;
};

/// An array in one step. Results are in C order, and numbers in this machine's byte order.
///
/// Reads throw CoverageError as the options say, CorruptFileError, UnsupportedError,
/// std::out_of_range for a box outside the array, and std::invalid_argument if `Cell` is not the
/// stored type. In a collective call all ranks throw if one does, or if their arguments differ.
/// Calls that are not collective are thread-safe.
class Dataset {
   public:
    /// For a BP local array, whose cells are only in its `block`s, zeros.
    [[nodiscard]] const Extents& shape() const;
    /// The box of all cells.
    [[nodiscard]] Box box() const { return {Extents(shape().size()), shape()}; }
    [[nodiscard]] DataType type() const;
    [[nodiscard]] bool is_local() const;
    [[nodiscard]] std::size_t block_count() const;
    /// One stored block, as an array of its own.
    [[nodiscard]] Dataset block(std::size_t number) const;

    /// Reads no cells.
    [[nodiscard]] Coverage coverage(const Box& box) const;
    [[nodiscard]] Coverage coverage() const { return coverage(box()); }

    /// This rank's own read.
    template <class Cell>
    [[nodiscard]] std::vector<Cell> read(const Box& box, const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        read_alone(box, options, growing(cells));
        return cells;
    }
    /// The same into memory of exactly the box's size.
    template <class Cell>
    void read(const Box& box, std::span<Cell> out, const ReadOptions& options = {}) const {
        read_alone(box, options, fixed(out));
    }

    /// Each rank's own box, decoding each compressed block on only one rank. Collective.
    template <class Cell>
    [[nodiscard]] std::vector<Cell> read_collective(const Box& box,
                                                    const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        read_together(box, options, growing(cells));
        return cells;
    }
    template <class Cell>
    void read_collective(const Box& box, std::span<Cell> out,
                         const ReadOptions& options = {}) const {
        read_together(box, options, fixed(out));
    }

    /// Splits `region` among the ranks, and reads this rank's part. Collective.
    template <class Cell>
    [[nodiscard]] Part<Cell> distribute(const Box& region, const Layout& layout = {},
                                        const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        Placement placement = read_part(region, layout, options, growing(cells));
        return {std::move(placement), std::move(cells)};
    }

    /// Of real numbers, in bounded memory. Collective, and the same on all ranks. For a local array
    /// it takes all blocks, one after the other, whatever the region.
    [[nodiscard]] Stats stats(const Box& region, const ReadOptions& options = {}) const;
    /// The counts between rising edges, as NumPy's. Otherwise as `stats`.
    [[nodiscard]] std::vector<Index> histogram(const Box& region, const std::vector<double>& edges,
                                               const ReadOptions& options = {}) const;
    /// Reduces `region` along some axes, which the result lacks. NaNs propagate unless `skip_nans`.
    /// Integers are exact: `Value` may be an integer where the result is one, and a result that it
    /// does not hold throws std::overflow_error. Otherwise as `stats`.
    template <class Value = double>
        requires std::is_arithmetic_v<Value> && (!std::is_same_v<Value, bool>)
    [[nodiscard]] Reduced<Value> reduce(Op op, const Box& region,
                                        const std::vector<std::size_t>& axes,
                                        const ReadOptions& options = {},
                                        bool skip_nans = false) const {
        Reduced<Value> result;
        result.shape =
            reduce_into(op, region, axes, {}, options, skip_nans, growing(result.values));
        return result;
    }
    /// Reduces runs of `factors` cells on each axis, the last of which may be short. Otherwise as
    /// `reduce`.
    template <class Value = double>
        requires std::is_arithmetic_v<Value> && (!std::is_same_v<Value, bool>)
    [[nodiscard]] Reduced<Value> coarsen(Op op, const Box& region, const Extents& factors,
                                         const ReadOptions& options = {},
                                         bool skip_nans = false) const {
        Reduced<Value> result;
        result.shape =
            reduce_into(op, region, {}, &factors, options, skip_nans, growing(result.values));
        return result;
    }

   private:
    friend class File;
    Dataset(std::shared_ptr<const OpenFile> file, std::shared_ptr<const BlockTable> table)
        : file_(std::move(file)), table_(std::move(table)) {}

    /// Memory is asked for only once a read is known to be possible.
    struct Destination {
        DataType type;
        std::function<MutableBytesView(std::size_t cells)> memory;
    };
    template <class Cell>
    static Destination growing(std::vector<Cell>& out) {
        return {data_type_of<Cell>(), [&out](std::size_t cells) {
                    out.resize(cells);
                    return std::as_writable_bytes(std::span(out));
                }};
    }
    template <class Cell>
    static Destination fixed(std::span<Cell> out) {
        return {data_type_of<Cell>(), [out](std::size_t) { return std::as_writable_bytes(out); }};
    }

    [[nodiscard]] std::byte* allocate(const Destination& out, ExtentsView shape) const;
    void read_alone(const Box& box, const ReadOptions& options, const Destination& out) const;
    void read_together(const Box& box, const ReadOptions& options, const Destination& out) const;
    Placement read_part(const Box& region, const Layout& layout, const ReadOptions& options,
                        const Destination& out) const;
    /// Returns the result's shape.
    Extents reduce_into(Op op, const Box& region, const std::vector<std::size_t>& axes,
                        const Extents* factors, const ReadOptions& options, bool skip_nans,
                        const Destination& out) const;

    std::shared_ptr<const OpenFile> file_;
    std::shared_ptr<const BlockTable> table_;
};

}  // namespace hyperslab
