#include "pipeline/sample.hpp"

#include <algorithm>
#include <array>

#include "hyperslab/error.hpp"
#include "system/buffer.hpp"

namespace hyperslab::pipeline {
namespace {

constexpr Index strip_cells = 16;

}  // namespace

std::string CellType::name() const {
    const std::size_t bits = 8 * data.size_bytes;
    switch (data.kind) {
        case DataType::Kind::boolean:
            return "bool";
        case DataType::Kind::signed_integer:
            return concat("int", bits);
        case DataType::Kind::unsigned_integer:
            return concat("uint", bits);
        case DataType::Kind::real:
            return concat("float", bits);
        case DataType::Kind::complex:
            return concat("complex", bits);
        default:
            return descr;
    }
}

void Sample::set_layout(const std::string& letters) {
    if (!letters.empty() && letters.size() != ndim()) {
        throw std::invalid_argument(concat("the layout '", letters, "' needs one letter per axis, ",
                                           "but the sample's shape is ", to_string(shape)));
    }
    layout = letters;
}

std::size_t checked_bytes(const CellType& type, ExtentsView shape) {
    // As in NumPy, the extents of an empty array must not overflow either: they make its strides.
    auto bytes = std::max<Index>(static_cast<Index>(type.data.size_bytes), 1);
    bool possible = shape.size() <= max_ndim;
    for (const Index extent : shape) {
        possible = possible && extent >= 0 &&
                   !__builtin_mul_overflow(bytes, std::max<Index>(extent, 1), &bytes);
    }
    if (!possible) {
        throw std::invalid_argument(concat("a sample cannot have the shape ", to_string(shape)));
    }
    return static_cast<std::size_t>(cell_count(shape)) * type.data.size_bytes;
}

void copy_array(const ArrayView& from, const ArrayView& to, ExtentsView shape,
                std::size_t cell_bytes) {
    if (cell_bytes == 0 || cell_count(shape) == 0) return;
    std::array<CopyAxis, max_ndim> storage;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        storage[axis] = {shape[axis], {from.strides[axis], nullptr}, {to.strides[axis], nullptr}};
    }
    const std::span axes(storage.data(), shape.size());
    const auto fastest = std::ranges::find_if(axes, [&](const CopyAxis& axis) {
        return axis.count > 1 && axis.from.stride == static_cast<Index>(cell_bytes);
    });
    if (fastest == axes.end() || &*fastest == &axes.back() ||
        axes.back().from.stride < Index{cache_line_bytes}) {
        return copy_cells(from.data, to.data, axes, cell_bytes);
    }
    // A transposition. Narrow strips use up each cache line of the source while it is loaded.
    std::rotate(fastest, fastest + 1, axes.end() - 1);
    CopyAxis& inner = axes.back();
    for (Index first = 0; first < shape.back(); first += strip_cells) {
        inner.count = std::min(strip_cells, shape.back() - first);
        copy_cells(from.data + inner.from.offset(first), to.data + inner.to.offset(first), axes,
                   cell_bytes);
    }
}

ArrayView broadcast(const Sample& sample, ExtentsView shape) {
    ArrayView view = sample.view();
    for (std::size_t axis = 0; axis < sample.ndim(); ++axis) {
        if (sample.shape[axis] == 1) view.strides[axis] = 0;
    }
    view.strides.insert(view.strides.begin(), shape.size() - sample.ndim(), 0);
    return view;
}

}  // namespace hyperslab::pipeline
