#pragma once

#include <cstddef>

#include "geometry/copy.hpp"
#include "geometry/selection.hpp"

namespace hyperslab {

/// Borrowed memory, addressed by boxes of selection space. It borrows the selection's lists too.
class PickView {
   public:
    /// The result of a read, whose axes a list may reorder.
    static PickView of_result(const Selection& selection, const ArrayView& result,
                              std::size_t cell_bytes);
    /// Exactly the cells of `picks`, without gaps.
    static PickView packed(std::byte* data, BoxView picks, std::size_t cell_bytes,
                           bool column_major = false);
    /// Part of a block with these strides, where `data` is the first cell of `picks`.
    static PickView of_block(std::byte* data, const Selection& selection, BoxView picks,
                             ExtentsView strides, std::size_t cell_bytes);

    void fill(BoxView picks, const std::byte* cell) const;
    void copy_from(const PickView& from, BoxView picks) const;
    [[nodiscard]] bool equals(const PickView& other, BoxView picks) const;

    /// The box's memory if its cells follow each other without a gap in this order, else null.
    [[nodiscard]] std::byte* run(BoxView picks, bool column_major) const;

   private:
    /// Pick i lies `places[i] - origin` strides from `data_`, or `i - origin` without places.
    struct Axis {
        Index stride;
        const Index* places;
        Index origin;
    };
    struct Copy;

    PickView(std::byte* data, std::size_t cell_bytes) : data_(data), cell_bytes_(cell_bytes) {}
    [[nodiscard]] Copy pair_with(const PickView& from, BoxView picks) const;

    std::byte* data_;
    std::size_t cell_bytes_;
    Axis axes_[max_ndim];
};

}  // namespace hyperslab
