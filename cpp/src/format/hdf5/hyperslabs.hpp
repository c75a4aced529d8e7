// HDF5's selections, which virtual datasets are made of. Along an axis, a *coordinate* counts all
// cells, and a *place* the selected ones.
#pragma once

#include <memory>

#include "format/hdf5/fields.hpp"
#include "geometry/selection.hpp"

namespace hyperslab::hdf5 {

/// The selected cells along one axis: runs of neighbours, in rising order.
class Runs {
   public:
    /// `size` cells in runs of `length`, whose starts are `stride` apart. The last may be short.
    Runs(Index start, Index stride, Index length, Index size);
    Runs(Index start, Index size) : Runs(start, 1, 1, size) {}
    /// Disjoint, rising intervals.
    explicit Runs(const std::vector<std::pair<Index, Index>>& intervals);

    [[nodiscard]] Index size() const { return size_; }
    [[nodiscard]] Index run_count() const;
    [[nodiscard]] Index places_before(Index coordinate) const;
    [[nodiscard]] Index coordinate(Index place) const;
    /// The first place of the run that holds a place, and the one after its last.
    [[nodiscard]] std::pair<Index, Index> run_at(Index place) const;
    /// The coordinate after the last cell.
    [[nodiscard]] Index end() const { return size_ == 0 ? 0 : coordinate(size_ - 1) + 1; }
    [[nodiscard]] AxisSelection select(Index first_place, Index end_place) const;
    /// Only the first `size` cells.
    [[nodiscard]] Runs first(Index size) const;

   private:
    struct Listed {
        Extents starts;
        /// Of each start, and then the size.
        Extents places;
    };
    [[nodiscard]] std::size_t listed_run(Index place) const;

    Index start_ = 0;
    Index stride_ = 1;
    Index length_ = 1;
    Index size_ = 0;
    /// Null if they are regular.
    std::shared_ptr<const Listed> listed_;
};

struct Hyperslab {
    enum class Kind : std::uint8_t {
        all,
        product,  ///< every combination of the places of `axes`
        boxes,    ///< any other
    };

    Kind kind = Kind::all;
    std::vector<Runs> axes{};
    BoxList boxes{0};
    /// The axis that goes on as far as there are cells.
    std::optional<std::size_t> unlimited_axis{};
    /// On that axis, as the file has it.
    Index unlimited_length = 0;

    /// From its stored form. Throws CorruptFileError.
    static Hyperslab parse(Fields& fields);
    static Hyperslab of(BoxView box);
    /// Turns `all` into a product.
    void settle(ExtentsView shape);
    /// Saturates at `max_extent`.
    [[nodiscard]] Index size() const;
    [[nodiscard]] std::size_t ndim() const {
        return kind == Kind::boxes ? boxes.ndim() : axes.size();
    }
    /// It must have cells.
    [[nodiscard]] Corners bounds() const;
};

/// The product of two counts, or `max_extent` beyond that.
Index capped_product(Index a, Index b);

}  // namespace hyperslab::hdf5
