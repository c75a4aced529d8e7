#include "geometry/cell_mask.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "system/threads.hpp"
#include "system/vectorised.hpp"

namespace hyperslab {
namespace {

constexpr Index word_cells = 64;

std::uint64_t bits_below(Index count) { return (std::uint64_t{1} << count) - 1; }

std::uint64_t to_bits(const std::byte* flags) {
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    std::uint64_t bits = 0;
    for (int first = 0; first < word_cells; first += 8) {
        std::uint64_t bytes = 0;
        std::memcpy(&bytes, flags + first, sizeof bytes);
        // The top bit of each byte says that it is not 0, and the product collects those.
        const std::uint64_t tops = (((bytes & low_bits) + low_bits) | bytes) & ~low_bits;
        bits |= (tops * 0x0002040810204081 >> 56) << first;
    }
    return bits;
}

/// Calls `visit(first, count)` for the stretches of a C-order array that make up a box, in order,
/// until it returns false.
template <class Visit>
bool for_each_stretch(ExtentsView shape, BoxView box, const Visit& visit) {
    if (box.empty()) return true;
    Index strides[max_ndim];
    Index first = 0;
    Index length = 1;
    std::size_t outer = box.ndim();
    Index stride = 1;
    for (std::size_t axis = box.ndim(); axis-- > 0; stride *= shape[axis]) {
        strides[axis] = stride;
        first += box.lo(axis) * stride;
        if (length == stride && outer == axis + 1) length *= box.count(--outer);
    }
    Index at[max_ndim] = {};
    while (visit(first, length)) {
        std::size_t axis = outer;
        for (; axis > 0 && ++at[axis - 1] == box.count(axis - 1); --axis) {
            first -= (box.count(axis - 1) - 1) * strides[axis - 1];
            at[axis - 1] = 0;
        }
        if (axis == 0) return true;
        first += strides[axis - 1];
    }
    return false;
}

/// Calls `use(size)` with the size as a constant, where a cell is then one load and one store.
template <class Use>
void with_cell_size(std::size_t cell_bytes, const Use& use) {
    if (cell_bytes == 1) return use(std::integral_constant<std::size_t, 1>());
    if (cell_bytes == 2) return use(std::integral_constant<std::size_t, 2>());
    if (cell_bytes == 4) return use(std::integral_constant<std::size_t, 4>());
    if (cell_bytes == 8) return use(std::integral_constant<std::size_t, 8>());
    use(cell_bytes);
}

#if defined(__x86_64__)
/// For each pattern of marks, the marked ones among eight lanes. A cell has `width` lanes.
template <int width>
constexpr auto marked_lanes = [] {
    std::array<std::array<std::int32_t, 8>, 1 << 8 / width> table{};
    for (std::size_t marks = 0; marks < table.size(); ++marks) {
        for (int lane = 0, next = 0; lane < 8; ++lane) {
            if ((marks >> lane / width & 1) != 0) table[marks][next++] = lane;
        }
    }
    return table;
}();

/// Packs the 64 cells of a word. It may write up to a vector beyond them.
template <int width>
[[gnu::target("avx2")]] void pack_word(std::uint64_t bits, const std::byte* from, std::byte* to) {
    constexpr int cells = 8 / width;
#pragma GCC unroll 16
    for (int first = 0; first < word_cells; first += cells, bits >>= cells, from += 32) {
        const auto marks = static_cast<unsigned>(bits) & ((1U << cells) - 1);
        const auto* const lanes = reinterpret_cast<const __m256i*>(&marked_lanes<width>[marks]);
        const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                            _mm256_permutevar8x32_epi32(all, _mm256_loadu_si256(lanes)));
        to += std::ptrdiff_t{4} * width * std::popcount(marks);
    }
}
#endif

}  // namespace

Index CellMask::pack_words([[maybe_unused]] Index first, [[maybe_unused]] Index count,
                           [[maybe_unused]] const std::byte* from, [[maybe_unused]] std::byte* out,
                           [[maybe_unused]] std::size_t cell_bytes) const {
    Index done = 0;
#if defined(__x86_64__)
    const Index end = marked_below(first + count);
    const bool is_dense = 8 * (end - marked_below(first)) > count;
    if (!is_dense || (cell_bytes != 4 && cell_bytes != 8) || !__builtin_cpu_supports("avx2")) {
        return 0;
    }
    // The last marks are left, so that nothing is written beyond this stretch's cells.
    for (; done + word_cells < count && marked_below(first + done + word_cells) + 8 <= end;
         done += word_cells) {
        const Word* const word = words() + (first + done) / word_cells;
        const Index skipped = first % word_cells;
        const std::uint64_t bits = word[0].bits >> skipped | word[1].bits << 1 << (63 - skipped);
        (cell_bytes == 4 ? pack_word<1>
                         : pack_word<2>)(bits, from + done * cell_bytes,
                                         out + marked_below(first + done) * cell_bytes);
    }
#endif
    return done;
}

CellMask::CellMask(Index size) : size_(size), memory_((size / word_cells + 1) * sizeof(Word)) {}

CellMask::CellMask(BytesView flags, int threads) : CellMask(std::ssize(flags)) {
    constexpr Index task_words = 1 << 14;
    const Index whole_words = size_ / word_cells;
    parallel_for((whole_words + task_words - 1) / task_words, threads, [&](std::size_t task) {
        const Index first = static_cast<Index>(task) * task_words;
        for (Index word = first; word < std::min(first + task_words, whole_words); ++word) {
            words()[word].bits = to_bits(flags.data() + word * word_cells);
        }
    });
    std::byte rest[word_cells] = {};
    std::ranges::copy(flags.subspan(whole_words * word_cells), rest);
    words()[whole_words].bits = to_bits(rest);
    count_marks();
}

void CellMask::count_marks() {
    vectorised([all = std::span(words(), size_ / word_cells + 1)] {
        Index marked = 0;
        for (Word& word : all) {
            word.marked_before = marked;
            marked += std::popcount(word.bits);
        }
    });
}

Index CellMask::marked_below(Index cell) const {
    const Word word = words()[cell / word_cells];
    return word.marked_before + std::popcount(word.bits & bits_below(cell % word_cells));
}

template <class Visit>
void CellMask::for_each_marked(Index first, Index count, const Visit& visit) const {
    const Word* word = words() + first / word_cells;
    Index skipped = first % word_cells;
    for (Index done = 0; done < count; done += word_cells - skipped, skipped = 0, ++word) {
        std::uint64_t bits = word->bits >> skipped;
        if (count - done < word_cells) bits &= bits_below(count - done);
        for (; bits != 0; bits &= bits - 1) visit(done + std::countr_zero(bits));
    }
}

CellMask CellMask::narrowed(const CellMask& kept) const {
    CellMask result(size_);
    std::fill_n(result.words(), size_ / word_cells + 1, Word{});
    Index place = 0;
    for_each_marked(0, size_, [&](Index cell) {
        const std::uint64_t bit = kept.words()[place / word_cells].bits >> place % word_cells & 1;
        result.words()[cell / word_cells].bits |= bit << cell % word_cells;
        ++place;
    });
    result.count_marks();
    return result;
}

bool CellMask::marks_any(ExtentsView shape, BoxView box) const {
    return !for_each_stretch(shape, box, [this](Index first, Index count) {
        return marked_below(first) == marked_below(first + count);
    });
}

void CellMask::pack(ExtentsView shape, BoxView box, const std::byte* cells, std::byte* out,
                    std::size_t cell_bytes) const {
    with_cell_size(cell_bytes, [&](auto size) {
        vectorised([&] {
            const std::byte* stretch = cells;
            for_each_stretch(shape, box, [&](Index first, Index count) {
                const Index place = marked_below(first);
                const std::byte* const from = std::exchange(stretch, stretch + count * size);
                if (marked_below(first + count) - place == count) {
                    std::memmove(out + place * size, from, count * size);
                    return true;
                }
                const Index done = pack_words(first, count, from, out, size);
                std::byte* to = out + marked_below(first + done) * size;
                for_each_marked(first + done, count - done, [&to, from, done, size](Index i) {
                    std::memmove(to, from + (done + i) * size, size);
                    to += size;
                });
                return true;
            });
        });
    });
}

void CellMask::pack(const std::byte* cells, std::byte* out, std::size_t cell_bytes) const {
    const Index corners[] = {0, size_};
    pack({&size_, 1}, {corners, 1}, cells, out, cell_bytes);
}

void CellMask::unpack(Index first, Index count, const std::byte* packed, std::byte* out,
                      std::size_t cell_bytes) const {
    std::memset(out, 0, count * cell_bytes);
    with_cell_size(cell_bytes, [&](auto size) {
        const std::byte* from = packed + marked_below(first) * size;
        for_each_marked(first, count, [&from, out, size](Index i) {
            std::memcpy(out + i * size, from, size);
            from += size;
        });
    });
}

void CellMask::write_flags(Index first, Index count, std::uint8_t* flags) const {
    std::fill_n(flags, count, 0);
    for_each_marked(first, count, [flags](Index i) { flags[i] = 1; });
}

}  // namespace hyperslab
