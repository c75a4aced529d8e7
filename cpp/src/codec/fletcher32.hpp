#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

inline constexpr std::size_t fletcher32_bytes = 4;

/// HDF5's variant: big-endian 16-bit words, and an odd last byte padded with zero.
std::uint32_t fletcher32(BytesView data);

/// `in` without the checksum at its end, which is verified.
BytesView strip_fletcher32(BytesView in);
BytesView append_fletcher32(BytesView in, Buffer& room);

}  // namespace hyperslab::codec
