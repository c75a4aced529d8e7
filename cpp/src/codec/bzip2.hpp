#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// A block of at most 46 MB takes more than 20 bytes.
inline constexpr std::uint64_t max_bzip2_ratio = 2'300'000;

/// One or more whole streams, back to back.
BytesView decode_bzip2(BytesView in, MutableBytesView room);

struct Bzip2Result {
    enum class Status { ended, unfinished, invalid };
    Status status = Status::invalid;
    std::size_t used_bytes = 0;
    std::size_t decoded_bytes = 0;
};

/// Decodes the stream at the front of `in`, as far as `room` allows. Any thread may call it.
using Bzip2Decoder = Bzip2Result (*)(BytesView in, MutableBytesView room);
/// Replaces the system's libbz2, which a build may lack. Not while anything is being decoded.
void set_bzip2_decoder(Bzip2Decoder decoder);

}  // namespace hyperslab::codec
