#pragma once

#include "pipeline/operator.hpp"

namespace hyperslab::pipeline {

/// Copies a piece of `from` into the task's result, converting numbers to its type. On a device it
/// adds the piece to the recipe.
void put_piece(const Sample& from, Piece piece, Task& task);

/// Allocates a result of the piece's shape, which that fills.
Sample& make_from_piece(const Sample& from, Piece piece, Task& task);

}  // namespace hyperslab::pipeline
