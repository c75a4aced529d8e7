// Tables made of other tables' blocks, so that the engine reads them like any array.
#pragma once

#include <span>

#include "index/block_table.hpp"

namespace hyperslab {

/// An array whose first axis runs over steps. `tables[i]` is its layer `places[i]`, and the other
/// layers are gaps. It is an outline unless all store their cells alike. Throws
/// std::invalid_argument unless there are tables, all with the other axes of `shape`.
/// Over the files of a series it belongs to the series, in which the array has this `name`.
TablePtr stack_steps(std::span<const TablePtr> tables, ExtentsView places, Extents shape,
                     const std::string& name);

/// The blocks of a local array, one after the other along their first axis. If they differ in
/// another axis, their cells follow each other along a single axis.
TablePtr join_blocks(const TablePtr& local);

}  // namespace hyperslab
