#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// A block of at most 46 MB takes more than 20 bytes.
inline constexpr std::uint64_t max_bzip2_ratio = 2'300'000;

/// One or more whole streams, back to back.
BytesView decode_bzip2(BytesView in, MutableBytesView room);

/// One stream. `level` is from 1 to 9; any other means 9.
BytesView encode_bzip2(BytesView in, Buffer& room, std::uint64_t level);

struct Bzip2Result {
    enum class Status { ended, unfinished, invalid };
    Status status = Status::invalid;
    std::size_t used_bytes = 0;
    std::size_t decoded_bytes = 0;
};

/// Decodes the stream at the front of `in`, as far as `room` allows. Any thread may call it.
using Bzip2Decoder = Bzip2Result (*)(BytesView in, MutableBytesView room);
/// Makes one stream, for which `room` is large enough, and returns its size. Likewise.
using Bzip2Encoder = std::size_t (*)(BytesView in, MutableBytesView room, int level);
/// Replaces the system's libbz2, which a build may lack. Not while it is in use.
void set_bzip2(Bzip2Decoder decoder, Bzip2Encoder encoder);
/// Throws UnsupportedError if there is neither.
void require_bzip2();

}  // namespace hyperslab::codec
