#pragma once

namespace hyperslab {

/// Knuth's two-sum: `error` gains exactly what the addition rounds away. Once `sum` is not finite,
/// `error` is meaningless.
template <class Real>
void add_exactly(Real& sum, Real& error, Real value) {
    const Real rounded = sum + value;
    const Real added = rounded - sum;
    error += (sum - (rounded - added)) + (value - added);
    sum = rounded;
}

}  // namespace hyperslab
