// ADIOS2's operators, for writing.
#pragma once

#include <map>

#include "codec/codec.hpp"

namespace hyperslab::codec {

/// The encoder for "blosc", "bzip2", "zfp" or "null" with ADIOS2's parameters, and an empty one for
/// any other name. Throws std::invalid_argument for a wrong parameter, and UnsupportedError if the
/// operator does not take the type.
Encoder adios_encoder(std::string_view name, const std::map<std::string, std::string>& parameters,
                      const DataType& type);

/// The null operator. A variable's blocks all have an operator or none, so it stands in for others.
BytesView encode_adios_null(const BlockLayout& block, BytesView cells, Buffer& room);

}  // namespace hyperslab::codec
