#pragma once

#include <cstddef>
#include <vector>

#include "hyperslab/box.hpp"

namespace hyperslab::pipeline {

/// Numbers the places of a patch in a series of arrays: by array, then in C order.
/// A patch without axes has one place in each array.
class Patches {
   public:
    /// `shape` and `stride` are positive. With `reach_edges`, one more place per axis ends flush
    /// with the array if the others fall short of its end.
    Patches(Extents shape, Extents stride, bool reach_edges);

    /// Adds the places in the next array that touch none of `holes`.
    void add(ExtentsView extents, const std::vector<Box>& holes);

    [[nodiscard]] std::size_t arrays() const { return arrays_.size(); }
    [[nodiscard]] Index size() const { return size_; }
    /// The places that touch a hole.
    [[nodiscard]] Index left_out() const { return left_out_; }

    struct Place {
        std::size_t array;
        Extents start;
    };
    /// Throws std::out_of_range unless `0 <= number < size()`.
    [[nodiscard]] Place at(Index number) const;

   private:
    /// Neighbouring steps along one axis that allow the same steps on the later axes.
    struct Slab {
        Index first_number;
        Index first_step;
        Index places_per_step;
        std::vector<Slab> inner;
    };
    struct Array {
        Index first_number;
        Extents last_start;
        std::vector<Slab> slabs;
    };
    /// Returns the number of places. The boxes count steps.
    static Index divide(ExtentsView steps, std::size_t axis, std::vector<const Box*> blocked,
                        std::vector<Slab>& slabs);

    Extents shape_;
    Extents stride_;
    bool reach_edges_;
    std::vector<Array> arrays_;
    Index size_ = 0;
    Index left_out_ = 0;
};

}  // namespace hyperslab::pipeline
