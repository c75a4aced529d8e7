#pragma once

#include <array>
#include <compare>

#include "format/hdf5/blocks.hpp"
#include "format/hdf5/dataset_header.hpp"

namespace hyperslab::hdf5 {

/// Steps through the chunks that a selection touches, in the order of the dataset's index. A search
/// alternates between this and the index, each skipping what the other lacks, so that it costs no
/// more than the smaller of the two.
class WantedChunks {
   public:
    /// Where a chunk is on the grid, with the axes in the index's order.
    using Key = std::array<std::uint64_t, max_ndim>;

    /// Both must outlive it.
    WantedChunks(const DatasetHeader& dataset, const Selection& selection);

    [[nodiscard]] std::size_t ndim() const { return ndim_; }
    /// The dataset's axis at a place in a key.
    [[nodiscard]] std::size_t axis(std::size_t place) const {
        return place == 0 ? first_axis_ : place - (place <= first_axis_ ? 1 : 0);
    }
    [[nodiscard]] bool ended() const { return ended_; }
    [[nodiscard]] const Key& current() const { return current_; }
    [[nodiscard]] std::strong_ordering compare(const Key& a, const Key& b) const {
        return std::lexicographical_compare_three_way(a.begin(), a.begin() + ndim_, b.begin(),
                                                      b.begin() + ndim_);
    }
    [[nodiscard]] bool is_past(const Key& key) const { return compare(key, current_) < 0; }

    /// Moves on to the first wanted chunk that is not before `key`.
    void seek(const Key& key);
    void next() { raise(ndim_ - 1); }
    /// Notes where the current chunk is stored, and moves on.
    void take(std::uint64_t offset, std::uint64_t stored_bytes, std::uint64_t filter_mask);

    ChunkIndex found;

   private:
    /// The first wanted number from `number` on, at one place of a key.
    [[nodiscard]] std::optional<std::uint64_t> first_from(std::size_t place,
                                                          std::uint64_t number) const;
    /// Moves to the next wanted chunk that differs at this place or an earlier one.
    void raise(std::size_t place);
    void restart_after(std::size_t place);

    const DatasetHeader& dataset_;
    const Selection& selection_;
    std::size_t ndim_;
    /// An extensible array has the unlimited axis first.
    std::size_t first_axis_ = 0;
    Key first_{};
    Key current_{};
    bool ended_ = false;
};

}  // namespace hyperslab::hdf5
