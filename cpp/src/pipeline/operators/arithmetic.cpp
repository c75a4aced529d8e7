#include <algorithm>

#include "hyperslab/error.hpp"
#include "pipeline/operators/kernels.hpp"
#include "pipeline/operators/operators.hpp"

namespace hyperslab::pipeline {
namespace {

/// The types in which an operator computes, leaves its answer, and delivers it.
struct Types {
    Number operands;
    Number answer;
    Number result;
};

Types choose_types(const std::string& symbol, Number left, Number right) {
    const auto among = [&symbol](std::initializer_list<std::string_view> symbols) {
        return std::ranges::count(symbols, std::string_view(symbol)) > 0;
    };
    const bool compares = among({"==", "!=", "<", "<="});
    Number result = promote(left, right);
    if (among({"/", "log", "exp", "sqrt"}) && !is_real(result)) result = Number::float32;
    if (result == Number::boolean && !compares &&
        !among({"*", "&", "|", "^", "~", "minimum", "maximum"})) {
        result = Number::int32;
    }
    Number operands = result;
    if (result == Number::boolean) operands = Number::uint8;
    if (result == Number::float16) operands = Number::float32;
    const auto long_integer = [](Number type) { return !is_real(type) && size_of(type) >= 4; };
    // A float32 cannot tell all such integers apart.
    if (compares && is_real(result) && (long_integer(left) || long_integer(right))) {
        operands = Number::float64;
    }
    if (compares) return {operands, Number::boolean, Number::boolean};
    return {operands, operands, result};
}

Extents common_shape(const Sample& a, const Sample& b) {
    Extents shape = a.ndim() >= b.ndim() ? a.shape : b.shape;
    const Extents& other = a.ndim() >= b.ndim() ? b.shape : a.shape;
    for (std::size_t i = 0; i < other.size(); ++i) {
        Index& extent = shape[shape.size() - other.size() + i];
        if (extent == 1) extent = other[i];
        if (extent != other[i] && other[i] != 1) {
            throw std::invalid_argument(concat("the shapes ", to_string(a.shape), " and ",
                                               to_string(b.shape), " do not broadcast together"));
        }
    }
    return shape;
}

/// A sample, broadcast to a shape and converted to a type, a chunk at a time.
class Operand {
   public:
    Operand(const Sample& sample, const Sample& result, Number type)
        : data_(sample.data),
          stored_(number_of(sample.type)),
          type_(type),
          cell_bytes_(sample.cell_bytes()),
          single_(sample.cells() == 1) {
        if (single_) {
            std::uint64_t value = 0;
            convert(data_, stored_, &value, type, 1);
            const Extents count{static_cast<Index>(std::min(result.cells(), chunk_cells))};
            copy_array({reinterpret_cast<std::byte*>(&value), {0}},
                       ArrayView::dense(chunk_, count, size_of(type)), count, size_of(type));
        } else if (sample.cells() != result.cells()) {
            data_ = expanded_.emplace(result.cells() * cell_bytes_).data();
            copy_array(broadcast(sample, result.shape),
                       ArrayView::dense(data_, result.shape, cell_bytes_), result.shape,
                       cell_bytes_);
        }
    }

    const void* chunk(std::size_t first, std::size_t count) {
        if (single_) return chunk_;
        if (stored_ == type_) return data_ + first * cell_bytes_;
        convert(data_ + first * cell_bytes_, stored_, chunk_, type_, count);
        return chunk_;
    }

   private:
    std::byte* data_;
    Number stored_;
    Number type_;
    std::size_t cell_bytes_;
    bool single_;
    std::optional<Scratch> expanded_;
    alignas(64) std::byte chunk_[8 * chunk_cells];
};

}  // namespace

Operator cast(Number type) {
    return {[type](Inputs inputs, Task& task) {
        const Sample& data = *inputs[0];
        const Number stored = number_of(data.type);
        const Sample& result = task.allocate_like(cell_type(type), data);
        if (task.delegate({.operation = "cast"})) return;
        convert(data.data, stored, result.data, type, data.cells());
    }};
}

Operator arithmetic(const std::string& symbol, std::array<bool, 2> weak) {
    return {[=](Inputs inputs, Task& task) {
        const Sample& left = *inputs[0];
        const Sample& right = inputs[1] != nullptr ? *inputs[1] : left;
        const Types types = choose_types(symbol, weak[0] ? Number::float32 : number_of(left.type),
                                         weak[1] ? Number::float32 : number_of(right.type));
        const bool logical_not = symbol == "~" && types.result == Number::boolean;
        const Kernel kernel = find_kernel(logical_not ? "==" : symbol, types.operands);
        if (kernel == nullptr) {
            throw std::invalid_argument(
                concat("it is not defined for ", cell_type(types.result).name()));
        }

        Sample& result = task.allocate(cell_type(types.result), common_shape(left, right));
        for (const Sample* operand : {&right, &left}) {
            if (operand->ndim() != result.ndim()) continue;
            if (!operand->layout.empty()) result.layout = operand->layout;
            if (operand->shape == result.shape && !operand->unpadded.empty()) {
                result.unpadded = operand->unpadded;
            }
        }

        if (task.delegate({.operation = logical_not ? "not" : symbol, .type = types.operands}))
            return;

        static constexpr std::array<std::uint8_t, chunk_cells> falses{};
        Operand a(left, result, types.operands);
        Operand b(right, result, types.operands);
        alignas(64) std::byte answer[8 * chunk_cells];
        const bool direct = types.answer == types.result;
        for (std::size_t first = 0, cells = result.cells(); first < cells; first += chunk_cells) {
            const std::size_t count = std::min(chunk_cells, cells - first);
            std::byte* out = result.data + first * result.cell_bytes();
            kernel(a.chunk(first, count), logical_not ? falses.data() : b.chunk(first, count),
                   direct ? out : answer, count);
            if (!direct) convert(answer, types.answer, out, types.result, count);
        }
    }};
}

}  // namespace hyperslab::pipeline
