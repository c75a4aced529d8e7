#include "pipeline/random.hpp"

#include <algorithm>
#include <cmath>

#include "hyperslab/error.hpp"
#include "pipeline/operators/elementary.hpp"
#include "pipeline/operators/operators.hpp"
#include "system/vectorised.hpp"

namespace hyperslab::pipeline {
namespace {

const Sample& allocate_draws(Inputs inputs, Task& task, Number type) {
    if (inputs[1] != nullptr) return task.allocate_like(cell_type(type), *inputs[1]);
    return task.allocate(cell_type(type),
                         inputs[0] != nullptr ? integers(*inputs[0], "shape") : Extents{});
}

/// A generator that belongs to this sample alone.
Random generator(std::uint64_t seed, const Task& task) {
    return Random(seed).branch(task.iteration).branch(task.place);
}

/// Fills a result with cells of `values`. They never become doubles, which lack many an int64.
void pick_values(Inputs inputs, Task& task, std::uint64_t seed, Number type, const Sample& values) {
    if (values.cells() == 0) throw std::invalid_argument("values is empty");
    const Number given = number_of(values.type);
    const Sample& result = allocate_draws(inputs, task, type);
    Random random = generator(seed, task);
    for (std::size_t cell = 0; cell < result.cells(); ++cell) {
        const auto pick =
            static_cast<std::size_t>(random.below(static_cast<Index>(values.cells())));
        convert(values.data + pick * values.cell_bytes(), given,
                result.data + cell * result.cell_bytes(), type, 1);
    }
}

/// Fills a result with what `draw(random, chunk, count)` leaves at the front of each chunk.
template <class Draw>
void generate_chunks(Inputs inputs, Task& task, std::uint64_t seed, Number type, const Draw& draw) {
    const Sample& result = allocate_draws(inputs, task, type);
    Random random = generator(seed, task);
    std::array<double, chunk_cells> chunk;
    for (std::size_t first = 0, cells = result.cells(); first < cells; first += chunk_cells) {
        const std::size_t count = std::min(chunk_cells, cells - first);
        draw(random, chunk.data(), count);
        convert(chunk.data(), Number::float64, result.data + first * result.cell_bytes(), type,
                count);
    }
}

/// Fills a result with `draw(random)`.
template <class Draw>
void generate(Inputs inputs, Task& task, std::uint64_t seed, Number type, const Draw& draw) {
    generate_chunks(inputs, task, seed, type,
                    [&](Random& random, double* chunk, std::size_t count) {
                        std::generate_n(chunk, count, [&] { return draw(random); });
                    });
}

/// The Box-Muller transform, in place: two fractions give two independent normal numbers.
void to_normal(double* __restrict xs, double* __restrict ys, std::size_t count, double mean,
               double stddev) {
    for (std::size_t i = 0; i < count; ++i) {
        const double radius = stddev * std::sqrt(-2 * logarithm(1 - xs[i]));
        const auto [x, y] = point_on_circle(ys[i]);
        xs[i] = mean + radius * x;
        ys[i] = mean + radius * y;
    }
}

/// The largest value below `high` that does not round up to it in `type`.
double last_below(double high, Number type) {
    if (!is_real(type)) return std::ceil(high) - 1;
    if (type == Number::float64) return std::nextafter(high, -INFINITY);
    if (type == Number::float32) return std::nextafter(static_cast<float>(high), -INFINITY);
    return high - std::max(std::abs(high) * 0x1p-10, 0x1p-24);
}

}  // namespace

Operator uniform(std::uint64_t seed, Number type) {
    return {[=](Inputs inputs, Task& task) {
        if (inputs[3] != nullptr) return pick_values(inputs, task, seed, type, *inputs[3]);
        const std::vector<double> range = reals(*inputs[2]);
        if (range.size() != 2 || !(range[0] <= range[1]) || !std::isfinite(range[1] - range[0])) {
            throw std::invalid_argument("range must be two finite numbers, the lower one first");
        }
        const bool whole = !is_real(type);
        const double low = whole ? std::ceil(range[0]) : range[0];
        const double width = (whole ? std::ceil(range[1]) : range[1]) - low;
        const double last = std::max(low, last_below(range[1], type));
        generate(inputs, task, seed, type, [&](Random& random) {
            const double offset = width * random.fraction();
            return std::min(last, low + (whole ? std::floor(offset) : offset));
        });
    }};
}

Operator normal(std::uint64_t seed, Number type) {
    return {[=](Inputs inputs, Task& task) {
        const double mean = one_real(*inputs[2], "mean");
        const double stddev = one_real(*inputs[3], "stddev");
        if (!(stddev >= 0)) {
            throw std::invalid_argument(concat("stddev must be at least 0, not ", stddev));
        }
        static_assert(chunk_cells % 2 == 0);
        generate_chunks(
            inputs, task, seed, type, [&](Random& random, double* chunk, std::size_t count) {
                const std::size_t pairs = (count + 1) / 2;
                std::generate_n(chunk, 2 * pairs, [&] { return random.fraction(); });
                vectorised([=] { to_normal(chunk, chunk + pairs, pairs, mean, stddev); });
            });
    }};
}

Operator coin_flip(std::uint64_t seed, Number type) {
    return {[=](Inputs inputs, Task& task) {
        const double probability = one_real(*inputs[2], "probability");
        if (!(probability >= 0 && probability <= 1)) {
            throw std::invalid_argument(
                concat("probability must be from 0 to 1, not ", probability));
        }
        generate(inputs, task, seed, type,
                 [&](Random& random) { return random.fraction() < probability ? 1.0 : 0.0; });
    }};
}

}  // namespace hyperslab::pipeline
