#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "hyperslab/coverage.hpp"
#include "hyperslab/data_type.hpp"
#include "hyperslab/layout.hpp"
#include "hyperslab/object.hpp"
#include "hyperslab/options.hpp"
#include "hyperslab/reduction.hpp"
#include "hyperslab/stats.hpp"

namespace hyperslab {

class Array;

/// One rank's part of a dataset.
template <class Cell>
struct Part : Placement {
    /// In C order, of `shape`: the cells of `box` with their halo.
    std::vector<Cell> data;
};

/// An array in one step. Results are in C order, and numbers in this machine's byte order.
///
/// Reads throw CoverageError as the options say, CorruptFileError, UnsupportedError,
/// std::out_of_range for a box outside the array, and std::invalid_argument if `Cell` is not its
/// `type`. In a collective call all ranks throw if one does, or if their arguments differ.
/// Calls that are not collective are thread-safe.
class Dataset : public Object {
   public:
    /// For a BP local array, whose cells are only in its `block`s, zeros.
    [[nodiscard]] const Extents& shape() const;
    /// The box of all cells.
    [[nodiscard]] Box box() const { return {Extents(shape().size()), shape()}; }
    /// That of strings of varying length is text, and only `read_text` gives those.
    [[nodiscard]] DataType type() const { return type_; }
    /// The same dataset, whose reads give another type of number. Values are clamped to an
    /// integer's range, and lose their fraction. Reductions still take the stored cells.
    template <class Cell>
    [[nodiscard]] Dataset astype() const {
        return with_type(data_type_of<Cell>());
    }

    [[nodiscard]] bool is_local() const;
    [[nodiscard]] std::size_t block_count() const;
    /// One stored block, as an array of its own.
    [[nodiscard]] Dataset block(std::size_t number) const;
    /// Where a block lies in the array. One of a local array starts at 0.
    [[nodiscard]] Box block_box(std::size_t number) const;
    /// The rank that wrote it, if the format records that.
    [[nodiscard]] std::optional<int> block_writer(std::size_t number) const;
    /// Its minimum and maximum, if its writer recorded them. Beside NaNs or with lossy compression
    /// they may be wrong. `Value` is as for `astype`.
    template <class Value = double>
    [[nodiscard]] std::optional<std::pair<Value, Value>> block_extremes(std::size_t number) const {
        std::vector<Value> both;
        read_extremes(number, growing(both));
        return both.empty() ? std::nullopt : std::optional(std::pair(both[0], both[1]));
    }

    /// Reads no cells.
    [[nodiscard]] Coverage coverage(const Box& box) const { return coverage(box, {}); }
    [[nodiscard]] Coverage coverage(const Box& box, const Extents& strides) const;
    [[nodiscard]] Coverage coverage() const { return coverage(box()); }

    /// This rank's own read.
    template <class Cell>
    [[nodiscard]] std::vector<Cell> read(const Box& box, const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        read_alone(box, {}, options, growing(cells));
        return cells;
    }
    /// The same into memory of exactly the box's size.
    template <class Cell>
    void read(const Box& box, std::span<Cell> out, const ReadOptions& options = {}) const {
        read_alone(box, {}, options, fixed(out));
    }

    /// Of the box's cells, on each axis the first and every `strides`-th after it.
    template <class Cell>
    [[nodiscard]] std::vector<Cell> read_strided(const Box& box, const Extents& strides,
                                                 const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        read_alone(box, strides, options, growing(cells));
        return cells;
    }
    /// Strings of fixed or varying length, without their padding.
    [[nodiscard]] std::vector<std::string> read_text(const Box& box,
                                                     const ReadOptions& options = {}) const;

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

    /// Calls `visit(box, cells)` for this rank's share of `region`, in pieces of at most
    /// `max_bytes` or one cell. The call is collective and checks gaps, overlaps and the sizes of
    /// files, but ranks get different numbers of pieces. A local array is taken as for `stats`.
    template <class Cell>
    void pieces(const Box& region, const std::function<void(const Box&, std::span<Cell>)>& visit,
                std::size_t max_bytes = std::size_t{32} << 20,
                const ReadOptions& options = {}) const {
        std::vector<Cell> cells;
        read_pieces(region, max_bytes, options, growing(cells),
                    [&](const Box& box) { visit(box, cells); });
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
    friend class Group;
    class Delivery;
    explicit Dataset(std::shared_ptr<const Node> found);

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

    [[nodiscard]] Dataset with_type(DataType type) const;
    void read_extremes(std::size_t number, const Destination& out) const;
    void read_alone(const Box& box, const Extents& strides, const ReadOptions& options,
                    const Destination& out) const;
    void read_pieces(const Box& region, std::size_t max_bytes, const ReadOptions& options,
                     const Destination& out, const std::function<void(const Box&)>& visit) const;
    void read_together(const Box& box, const ReadOptions& options, const Destination& out) const;
    Placement read_part(const Box& region, const Layout& layout, const ReadOptions& options,
                        const Destination& out) const;
    /// Returns the result's shape.
    Extents reduce_into(Op op, const Box& region, const std::vector<std::size_t>& axes,
                        const Extents* factors, const ReadOptions& options, bool skip_nans,
                        const Destination& out) const;

    std::shared_ptr<const Array> array_;
    DataType type_;
};

}  // namespace hyperslab
