// Selections of single points, which are no product of picks on each axis. They are gathered out
// of small products around neighbouring points, which the engine reads like any selection.
#pragma once

#include <functional>

#include "geometry/copy.hpp"
#include "hyperslab/options.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

/// The result has an axis of points, and then the array's axes on which all have the same picks.
class Points {
   public:
    Points(const Points&) = delete;
    Points& operator=(const Points&) = delete;
    virtual ~Points() = default;

    /// A product of picks that holds all points.
    [[nodiscard]] const Selection& around() const { return around_; }
    /// Of the result.
    [[nodiscard]] const Extents& shape() const { return shape_; }

    /// Fills the gaps whatever `options.on_gap` says, since cells between the points do not matter.
    /// For the same reason it only tells whether blocks disagree near the points, and only if
    /// `options.on_overlap` asks to compare. Throws as `Read` does otherwise.
    [[nodiscard]] bool read(const TablePtr& table, const ArrayView& out, ReadOptions options) const;
    /// Sets one byte per selected cell: 0 never written, 1 once, 2 more often.
    void write_mask(const TablePtr& table, const ArrayView& out, int threads) const;
    /// Sets one byte per selected cell: 1 where blocks disagree, else 0.
    void write_conflicts(const TablePtr& table, const ArrayView& out, int threads) const;

   protected:
    /// Where the values of the cells come from.
    struct Loader {
        std::size_t cell_bytes;
        int threads;
        /// Writes every cell of a product of picks. Any thread may call it.
        std::function<void(Selection, const ArrayView& out, int threads)> load;
    };

    explicit Points(Selection around) : around_(std::move(around)) {}

    Selection around_;
    Extents shape_;

   private:
    virtual void gather(const TablePtr& table, const ArrayView& out,
                        const Loader& loader) const = 0;
};

}  // namespace hyperslab
