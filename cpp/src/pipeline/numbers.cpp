#include "pipeline/numbers.hpp"

#include <algorithm>
#include <cmath>

#include "hyperslab/error.hpp"

namespace hyperslab::pipeline {

void require_single(const Sample& argument, std::string_view name) {
    if (argument.cells() != 1) {
        throw std::invalid_argument(
            concat(name, " must be a single value, but has the shape ", to_string(argument.shape)));
    }
}

Number number_of(const CellType& type) {
    const auto* found = std::ranges::find(number_types, type.data);
    if (found == number_types.end()) {
        throw std::invalid_argument(
            concat("this needs booleans, integers or floats of up to 64 bits, not ", type.name(),
                   "; fn.python_function takes any type"));
    }
    return static_cast<Number>(found - number_types.begin());
}

Number number_of(DataType::Kind kind, std::size_t size_bytes) {
    return number_of({{kind, size_bytes}, {}});
}

CellType cell_type(Number number) { return {number_types[static_cast<std::size_t>(number)], {}}; }

Number promote(Number a, Number b) {
    if (a > b) std::swap(a, b);
    if (a == Number::boolean || is_real(b) || a >= Number::uint8 || b < Number::uint8) return b;
    const std::size_t bytes = std::max(size_of(a), std::min<std::size_t>(2 * size_of(b), 8));
    return number_of(DataType::Kind::signed_integer, bytes);
}

std::vector<double> reals(const Sample& argument) {
    std::vector<double> values(argument.cells());
    convert(argument.data, number_of(argument.type), values.data(), Number::float64, values.size());
    return values;
}

double one_real(const Sample& argument, std::string_view name) {
    require_single(argument, name);
    double value = 0;
    convert(argument.data, number_of(argument.type), &value, Number::float64, 1);
    return value;
}

Extents integers(const Sample& argument, std::string_view name) {
    for (const double value : reals(argument)) {
        if (value != std::trunc(value)) {
            throw std::invalid_argument(concat(name, " must be whole numbers, not ", value));
        }
    }
    Extents values(argument.cells());
    convert(argument.data, number_of(argument.type), values.data(), Number::int64, values.size());
    for (Index& value : values) value = std::clamp(value, -max_extent, max_extent);
    return values;
}

Index one_integer(const Sample& argument, std::string_view name) {
    require_single(argument, name);
    return integers(argument, name).front();
}

Bytes to_cell(const Sample* value, const CellType& type) {
    Bytes cell(type.data.size_bytes);
    if (value == nullptr) return cell;
    const double real = one_real(*value, "the fill value");
    if (real == 0) return cell;
    // A complex number starts with its real part.
    const Number target = type.data.kind == DataType::Kind::complex
                              ? number_of(DataType::Kind::real, type.data.size_bytes / 2)
                              : number_of(type);
    convert(value->data, number_of(value->type), cell.data(), target, 1);
    return cell;
}

}  // namespace hyperslab::pipeline
