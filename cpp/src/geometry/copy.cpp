#include "geometry/copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

/// A copy without its single-cell axes, and with contiguous inner axes folded into longer runs.
struct Loops {
    CopyAxis axes[max_ndim + 1];
    std::size_t ndim = 0;
    Index from_offset = 0;
    Index to_offset = 0;
    std::size_t run_bytes;
    bool empty = false;

    Loops(CopyAxes given, std::size_t cell_bytes) : run_bytes(cell_bytes) {
        for (const CopyAxis& axis : given) {
            if (axis.count <= 0) {
                empty = true;
            } else if (axis.count == 1) {
                from_offset += axis.from.offset(0);
                to_offset += axis.to.offset(0);
            } else if (ndim > 0 && continues(axes[ndim - 1], axis)) {
                axes[ndim - 1] = {axes[ndim - 1].count * axis.count, axis.from, axis.to};
            } else {
                axes[ndim++] = axis;
            }
        }
        if (ndim > 0 && is_run(axes[ndim - 1].from) && is_run(axes[ndim - 1].to)) {
            run_bytes *= static_cast<std::size_t>(axes[--ndim].count);
        }
        if (ndim == 0) axes[ndim++] = {1, {0, nullptr}, {0, nullptr}};
    }

    [[nodiscard]] bool is_run(const Stepping& stepping) const {
        return stepping.places == nullptr && stepping.stride == static_cast<Index>(run_bytes);
    }
    static bool evenly_spaced(const CopyAxis& axis) {
        return axis.from.places == nullptr && axis.to.places == nullptr;
    }
    static bool continues(const CopyAxis& outer, const CopyAxis& inner) {
        return evenly_spaced(outer) && evenly_spaced(inner) &&
               outer.from.stride == inner.from.stride * inner.count &&
               outer.to.stride == inner.to.stride * inner.count;
    }

    /// Calls `row(from, to)` for each pass of the innermost axis, until it returns false.
    template <class Row>
    bool each_row(const std::byte* from, std::byte* to, const Row& row,
                  std::size_t depth = 0) const {
        if (depth + 1 == ndim) return row(from, to);
        const CopyAxis axis = axes[depth];
        for (Index i = 0; i < axis.count; ++i) {
            const std::byte* source = from + axis.from.offset(i);
            std::byte* target = to + axis.to.offset(i);
            if (!(depth + 2 == ndim ? row(source, target)
                                    : each_row(source, target, row, depth + 1))) {
                return false;
            }
        }
        return true;
    }
};

/// The CPU does not foresee the use of short runs that lie far apart, such as a block's rows.
void prefetch_run(const std::byte* run, std::size_t bytes) {
    constexpr std::size_t line_bytes = 64;
    for (std::size_t at = 0; at < bytes; at += line_bytes) __builtin_prefetch(run + at, 1);
    __builtin_prefetch(run + bytes - 1, 1);
}

constexpr std::size_t vector_bytes = 32;
constexpr std::size_t max_short_run_bytes = 1024;
constexpr Index runs_ahead = 6;

/// For runs of at least one vector, for which a call of memcpy would take as long as the copy.
void copy_short_runs(const std::byte* from, std::byte* to, CopyAxis axis, std::size_t bytes) {
    using Vector [[gnu::vector_size(vector_bytes), gnu::aligned(1), gnu::may_alias]] = char;
    const bool gathers = axis.from.stride > axis.to.stride;
    for (Index i = 0; i < axis.count; ++i) {
        const std::byte* source = from + i * axis.from.stride;
        std::byte* target = to + i * axis.to.stride;
        if (i + runs_ahead < axis.count) prefetch_run(target + runs_ahead * axis.to.stride, bytes);
        if (gathers && i + 2 * runs_ahead < axis.count) {
            prefetch_run(source + 2 * runs_ahead * axis.from.stride, bytes);
        }
        for (std::size_t next = 0; next < bytes; next += vector_bytes) {
            const std::size_t at = std::min(next, bytes - vector_bytes);
            *reinterpret_cast<Vector*>(target + at) = *reinterpret_cast<const Vector*>(source + at);
        }
    }
}

/// With a `FixedBytes` other than 0, each run is one load and one store.
template <std::size_t FixedBytes>
void copy_rows(const Loops& loops, const std::byte* from, std::byte* to) {
    const CopyAxis inner = loops.axes[loops.ndim - 1];
    const std::size_t bytes = FixedBytes != 0 ? FixedBytes : loops.run_bytes;
    if (Loops::evenly_spaced(inner)) {
        loops.each_row(from, to, [=](const std::byte* source, std::byte* target) {
            const auto [count, reading, writing] = inner;
            const bool short_runs = FixedBytes == 0 && bytes <= max_short_run_bytes;
            if (short_runs && bytes >= vector_bytes) {
                vectorised([&] { copy_short_runs(source, target, inner, bytes); });
                return true;
            }
            for (Index i = 0; i < count; ++i) {
                if (short_runs && i + runs_ahead < count) {
                    prefetch_run(target + (i + runs_ahead) * writing.stride, bytes);
                }
                std::memcpy(target + i * writing.stride, source + i * reading.stride,
                            FixedBytes != 0 ? FixedBytes : bytes);
            }
            return true;
        });
        return;
    }
    loops.each_row(from, to, [=](const std::byte* source, std::byte* target) {
        for (Index i = 0; i < inner.count; ++i) {
            std::memcpy(target + inner.to.offset(i), source + inner.from.offset(i),
                        FixedBytes != 0 ? FixedBytes : bytes);
        }
        return true;
    });
}

/// Fills contiguous rows by doubling what is already there.
void repeat_rows(const Loops& loops, const std::byte* from, std::byte* to) {
    constexpr std::size_t cached_bytes = 16384;
    const std::size_t row_bytes = loops.run_bytes * loops.axes[loops.ndim - 1].count;
    loops.each_row(from, to, [&](const std::byte* cell, std::byte* row) {
        std::memcpy(row, cell, loops.run_bytes);
        for (std::size_t done = loops.run_bytes, pattern = done; done < row_bytes;) {
            const std::size_t bytes = std::min(pattern, row_bytes - done);
            std::memcpy(row + done, row, bytes);
            done += bytes;
            if (pattern < cached_bytes) pattern = done;
        }
        return true;
    });
}

template <class Word, class Swap>
void swap_words(MutableBytesView data, const Swap& swap) {
    for (std::size_t at = 0; at + sizeof(Word) <= data.size(); at += sizeof(Word)) {
        Word word;
        std::memcpy(&word, data.data() + at, sizeof word);
        word = swap(word);
        std::memcpy(data.data() + at, &word, sizeof word);
    }
}

}  // namespace

ArrayView ArrayView::dense(void* data, ExtentsView shape, std::size_t cell_bytes) {
    ArrayView view{static_cast<std::byte*>(data), Extents(shape.size())};
    // Unsigned, since the other axes of an empty array may multiply to anything.
    std::uint64_t stride = cell_bytes;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        view.strides[axis] = static_cast<Index>(stride);
        stride *= static_cast<std::uint64_t>(shape[axis]);
    }
    return view;
}

ArrayView ArrayView::from(ExtentsView start) const {
    return {data + std::inner_product(start.begin(), start.end(), strides.begin(), Index{0}),
            strides};
}

void copy_cells(const std::byte* from, std::byte* to, CopyAxes axes, std::size_t cell_bytes) {
    const Loops loops(axes, cell_bytes);
    if (loops.empty || cell_bytes == 0) return;
    from += loops.from_offset;
    to += loops.to_offset;
    const CopyAxis& inner = loops.axes[loops.ndim - 1];
    if (inner.from.stride == 0 && inner.count >= 64 && loops.is_run(inner.to)) {
        return repeat_rows(loops, from, to);
    }
    switch (loops.run_bytes) {
        case 1:
            return copy_rows<1>(loops, from, to);
        case 2:
            return copy_rows<2>(loops, from, to);
        case 4:
            return copy_rows<4>(loops, from, to);
        case 8:
            return copy_rows<8>(loops, from, to);
        case 16:
            return copy_rows<16>(loops, from, to);
        default:
            return copy_rows<0>(loops, from, to);
    }
}

bool equal_cells(const std::byte* from, const std::byte* to, CopyAxes axes,
                 std::size_t cell_bytes) {
    const Loops loops(axes, cell_bytes);
    if (loops.empty) return true;
    const CopyAxis& inner = loops.axes[loops.ndim - 1];
    const auto equal_row = [&](const std::byte* a, const std::byte* b) {
        for (Index i = 0; i < inner.count; ++i) {
            if (std::memcmp(a + inner.from.offset(i), b + inner.to.offset(i), loops.run_bytes) !=
                0) {
                return false;
            }
        }
        return true;
    };
    return loops.each_row(from + loops.from_offset, const_cast<std::byte*>(to) + loops.to_offset,
                          equal_row);
}

void swap_bytes(MutableBytesView data, std::size_t unit_bytes) {
    if (unit_bytes == 2) {
        swap_words<std::uint16_t>(data, [](auto word) { return __builtin_bswap16(word); });
    } else if (unit_bytes == 4) {
        swap_words<std::uint32_t>(data, [](auto word) { return __builtin_bswap32(word); });
    } else if (unit_bytes == 8) {
        swap_words<std::uint64_t>(data, [](auto word) { return __builtin_bswap64(word); });
    } else if (unit_bytes > 1) {
        for (std::size_t at = 0; at + unit_bytes <= data.size(); at += unit_bytes) {
            std::ranges::reverse(data.subspan(at, unit_bytes));
        }
    }
}

}  // namespace hyperslab
