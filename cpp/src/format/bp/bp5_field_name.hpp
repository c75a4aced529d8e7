// BP5 keeps a variable's kind, type and name in the name of its field.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "format/bp/stored_block.hpp"

namespace hyperslab::bp {

/// `BPG_<size>_<code>_<name>` and its variants, taken apart.
struct TypedName {
    std::uint64_t size_bytes = 0;
    std::uint64_t code = 0;
    /// Defined by an expression, with no stored cells.
    bool derived = false;
    /// Only ADIOS2 2.8 names the operator.
    std::string_view operator_name;
    /// Of a struct: the id of the descriptor that lists its members.
    std::string struct_id;
    std::string_view name;
};

/// All throw CorruptFileError for a name of another form.
Kind kind_of_field(std::string_view field);
/// What follows `BPg_` or the like.
std::string_view without_prefix(std::string_view field);
TypedName parse_typed_name(std::string_view field);

}  // namespace hyperslab::bp
