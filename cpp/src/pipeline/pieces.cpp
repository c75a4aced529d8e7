#include "pipeline/pieces.hpp"

#include <algorithm>
#include <optional>

#include "pipeline/numbers.hpp"
#include "system/vectorised.hpp"

namespace hyperslab::pipeline {
namespace {

/// Copies rows that run backwards to a dense array, with vector instructions.
template <class Word>
void copy_mirrored(const std::byte* from, ExtentsView strides, ExtentsView shape, std::byte* to) {
    const Index length = shape.back();
    if (shape.size() > 2) {
        const Index step = cell_count(shape.subspan(1)) * Index{sizeof(Word)};
        for (Index i = 0; i < shape[0]; ++i) {
            copy_mirrored<Word>(from + i * strides[0], strides.subspan(1), shape.subspan(1),
                                to + i * step);
        }
        return;
    }
    vectorised([=] {
        for (Index row = 0; row < (shape.size() == 2 ? shape[0] : 1); ++row) {
            const auto* end = reinterpret_cast<const Word*>(from + row * strides[0]) + 1;
            std::reverse_copy(end - length, end, reinterpret_cast<Word*>(to) + row * length);
        }
    });
}

}  // namespace

Extents cell_strides(ExtentsView shape) { return ArrayView::dense(nullptr, shape, 1).strides; }

Piece Piece::dense(ExtentsView shape) {
    return {
        0, cell_strides(shape), {Extents(shape.size(), 0), Extents(shape.begin(), shape.end())}};
}

void put_piece(const Sample& from, Piece piece, Task& task) {
    const Sample& result = task.result;
    if (task.on_device) return result.recipe->pieces.push_back(std::move(piece));
    const Extents& shape = piece.box.count;
    if (cell_count(shape) == 0) return;

    const std::size_t bytes = result.cell_bytes();
    ArrayView source{from.data, std::move(piece.strides)};
    std::optional<Scratch> converted;
    if (from.type != result.type) {
        source.data = converted.emplace(from.cells() * bytes).data();
        convert(from.data, number_of(from.type), source.data, number_of(result.type), from.cells());
    }
    const bool mirrored = !shape.empty() && source.strides.back() == -1 && shape == result.shape;
    source.data += piece.offset * static_cast<Index>(bytes);
    for (Index& stride : source.strides) stride *= static_cast<Index>(bytes);
    if (mirrored && bytes == 1) {
        copy_mirrored<std::uint8_t>(source.data, source.strides, shape, result.data);
    } else if (mirrored && bytes == 2) {
        copy_mirrored<std::uint16_t>(source.data, source.strides, shape, result.data);
    } else if (mirrored && bytes == 4) {
        copy_mirrored<std::uint32_t>(source.data, source.strides, shape, result.data);
    } else {
        copy_array(source, result.view().from(piece.box.start), shape, bytes);
    }
}

Sample& make_from_piece(const Sample& from, Piece piece, Task& task) {
    piece.box.start.assign(piece.box.count.size(), 0);
    Sample& result = task.allocate(from.type, piece.box.count);
    put_piece(from, std::move(piece), task);
    return result;
}

}  // namespace hyperslab::pipeline
