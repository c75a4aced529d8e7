#pragma once

#include <span>
#include <string>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab {

/// A copy of an attribute's value.
class Attribute {
   public:
    /// For text, only its kind means anything.
    [[nodiscard]] DataType type() const { return type_; }
    /// No axes for a single value, and one of length 0 for no value.
    [[nodiscard]] const Extents& shape() const { return shape_; }

    /// In C order. `Value` is `std::string` for text, and for numbers any type that `astype` takes.
    /// Throws std::invalid_argument for another.
    template <class Value>
    [[nodiscard]] std::vector<Value> values() const {
        if constexpr (std::is_same_v<Value, std::string>) {
            return texts();
        } else if constexpr (std::is_same_v<Value, bool>) {
            const std::vector<double> numbers = values<double>();
            return {numbers.begin(), numbers.end()};
        } else {
            std::vector<Value> cells(static_cast<std::size_t>(cell_count(shape_)));
            cast_into(data_type_of<Value>(), std::as_writable_bytes(std::span(cells)));
            return cells;
        }
    }
    /// The same where there is exactly one.
    template <class Value>
    [[nodiscard]] Value value() const {
        require_one();
        return values<Value>().front();
    }

   private:
    friend class Object;
    Attribute() = default;
    [[nodiscard]] const std::vector<std::string>& texts() const;
    void cast_into(DataType type, MutableBytesView out) const;
    void require_one() const;

    std::string label_;
    DataType type_;
    Extents shape_;
    Bytes cells_;
    std::vector<std::string> texts_;
};

}  // namespace hyperslab
