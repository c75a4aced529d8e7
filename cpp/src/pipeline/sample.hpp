#pragma once

#include <memory>
#include <string>

#include "geometry/copy.hpp"
#include "hyperslab/box.hpp"
#include "hyperslab/data_type.hpp"
#include "pipeline/recipe.hpp"

namespace hyperslab::pipeline {

/// The type of a sample's cells. Numbers are always in this machine's byte order.
struct CellType {
    DataType data;
    /// For all but numbers, NumPy's description as a Python literal. The core only passes it on.
    std::string descr;

    /// As NumPy would print it.
    [[nodiscard]] std::string name() const;
    bool operator==(const CellType&) const = default;
};

/// One dense array in C order. Its memory belongs to a `Batch` or to a worker.
struct Sample {
    CellType type;
    Extents shape;
    std::byte* data = nullptr;
    /// One letter per axis, or empty.
    std::string layout;
    /// Where it came from, such as a file's name.
    std::string source;
    /// Its shape before it was padded; empty if it was not.
    Extents unpadded;
    /// If not null, the cells are on a device, and `data` is null.
    std::shared_ptr<Recipe> recipe{};

    [[nodiscard]] std::size_t ndim() const { return shape.size(); }
    [[nodiscard]] std::size_t cells() const { return static_cast<std::size_t>(cell_count(shape)); }
    [[nodiscard]] std::size_t cell_bytes() const { return type.data.size_bytes; }
    [[nodiscard]] std::size_t size_bytes() const { return cells() * cell_bytes(); }
    [[nodiscard]] ArrayView view() const { return ArrayView::dense(data, shape, cell_bytes()); }

    /// Throws std::invalid_argument unless `letters` is empty or has one letter per axis.
    void set_layout(const std::string& letters);
};

/// Throws std::invalid_argument for a negative extent, too many axes or a size that overflows.
std::size_t checked_bytes(const CellType& type, ExtentsView shape);

/// Copies an array of this shape. The two must not overlap.
void copy_array(const ArrayView& from, const ArrayView& to, ExtentsView shape,
                std::size_t cell_bytes);

/// A view that repeats `sample` to `shape` by NumPy's rules, which must allow it.
ArrayView broadcast(const Sample& sample, ExtentsView shape);

}  // namespace hyperslab::pipeline
