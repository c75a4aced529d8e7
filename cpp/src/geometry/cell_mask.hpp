#pragma once

#include <cstdint>

#include "geometry/box_list.hpp"
#include "hyperslab/bytes.hpp"
#include "system/buffer.hpp"

namespace hyperslab {

/// Marks some of a row of cells, and knows each marked cell's place among the marked ones.
class CellMask {
   public:
    /// One byte per cell, which marks it unless it is 0.
    explicit CellMask(BytesView flags, int threads = 1);

    [[nodiscard]] Index size() const { return size_; }
    [[nodiscard]] Index marked() const { return marked_below(size_); }
    [[nodiscard]] Index marked_below(Index cell) const;
    /// Those of the marked cells that `kept` marks, which has a cell for each of them.
    [[nodiscard]] CellMask narrowed(const CellMask& kept) const;

    /// Whether a box has a marked cell, if the row is an array of this shape in C order.
    [[nodiscard]] bool marks_any(ExtentsView shape, BoxView box) const;
    /// Copies the marked cells of such a box, which is dense in `cells`, to their places in `out`.
    void pack(ExtentsView shape, BoxView box, const std::byte* cells, std::byte* out,
              std::size_t cell_bytes) const;
    /// The same for the whole row. `out` may be `cells`.
    void pack(const std::byte* cells, std::byte* out, std::size_t cell_bytes) const;
    /// The inverse, for `count` cells from `first`. Those that are not marked become zeros.
    void unpack(Index first, Index count, const std::byte* packed, std::byte* out,
                std::size_t cell_bytes) const;
    /// A byte for each of `count` cells from `first`: 1 if it is marked, else 0.
    void write_flags(Index first, Index count, std::uint8_t* flags) const;

   private:
    struct Word {
        std::uint64_t bits;
        Index marked_before;
    };

    explicit CellMask(Index size);
    [[nodiscard]] Word* words() const { return reinterpret_cast<Word*>(memory_.data()); }
    void count_marks();
    /// Packs the start of a stretch with vectors, if they pay, and returns how many cells that was.
    Index pack_words(Index first, Index count, const std::byte* from, std::byte* out,
                     std::size_t cell_bytes) const;
    /// Calls `visit(i)` for each marked cell `first + i` among `count`.
    template <class Visit>
    void for_each_marked(Index first, Index count, const Visit& visit) const;

    Index size_;
    /// One more word than the cells fill, so that the end has one too.
    Buffer memory_;
};

}  // namespace hyperslab
