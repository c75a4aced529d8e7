// The framing that ADIOS2 puts around its operators' output. `FilterId` lists the parameters.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// From 2.8 on: an operator number, a layout version, and that operator's header.
BytesView decode_adios_operator(const Filter& filter, const BlockLayout& block, BytesView in,
                                MutableBytesView room);
std::uint64_t adios_operator_limit(const Filter& filter, const Preview& stored);
std::string adios_operator_name(const Filter& filter, BytesView head);

BytesView decode_adios_old_blosc(BytesView in, MutableBytesView room);
std::uint64_t adios_old_blosc_limit(const Preview& stored);

BytesView decode_adios_old_zfp(const Filter& filter, const BlockLayout& block, BytesView in,
                               MutableBytesView room);

}  // namespace hyperslab::codec
