#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hyperslab {

using Index = std::int64_t;
/// One number per axis, slowest axis first.
using Extents = std::vector<Index>;
using ExtentsView = std::span<const Index>;

/// The most axes that an array can have. It is HDF5's limit too.
inline constexpr std::size_t max_ndim = 32;
/// Another name for `max_ndim`.
inline constexpr std::size_t max_rank = max_ndim;
/// No coordinate or extent exceeds this, so that the sum of two never overflows.
inline constexpr Index max_extent = (Index{1} << 62) - 1;

/// The cells from `start` up to, not including, `start + count` on every axis.
struct Box {
    Extents start;
    Extents count;

    [[nodiscard]] std::size_t ndim() const { return start.size(); }
    /// Another name for `ndim`.
    [[nodiscard]] std::size_t rank() const { return ndim(); }
    /// Throws std::overflow_error past 2^63 - 1 cells.
    [[nodiscard]] Index size() const;
    bool operator==(const Box&) const = default;
};

/// The product of the counts. Throws std::overflow_error past 2^63 - 1.
Index cell_count(ExtentsView count);
/// The cells in both boxes; some count is 0 if there are none.
Box intersection(const Box& a, const Box& b);
/// As NumPy slices: "[0:4, 8:12]".
std::string to_string(const Box& box);
/// As a Python tuple: "(4, 12)".
std::string to_string(ExtentsView shape);

}  // namespace hyperslab
