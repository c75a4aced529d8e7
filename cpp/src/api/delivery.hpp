// From stored cells to those that a C++ program has asked for.
#pragma once

#include <string>

#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab {

/// As NumPy has it: "f8".
std::string type_name(const DataType& type);
/// C++ has no types in the other byte order.
inline DataType in_native_order(DataType type) { return {type.kind, type.size_bytes}; }
/// Whether the same bytes, in this machine's order, are cells of the wanted type.
bool can_hold(const DataType& wanted, const DataType& stored);
bool can_deliver(const DataType& stored, const DataType& wanted);
/// If the wanted type `can_hold` them, both may be the same memory.
void deliver_cells(BytesView from, DataType stored, MutableBytesView to, DataType wanted);

}  // namespace hyperslab
