// Deflate (RFC 1951), bare or in zlib's framing (RFC 1950).
#pragma once

#include <cstdint>

#include "codec/libraries.hpp"
#include "codec/stage.hpp"

namespace hyperslab::codec {

/// Deflate spends at least two bits on a match of 258 bytes.
inline constexpr std::uint64_t max_deflate_ratio = 1032;

/// Decodes a stream piece by piece.
class Inflater {
   public:
    enum class Framing { bare, zlib };

    explicit Inflater(Framing framing);
    Inflater(const Inflater&) = delete;
    Inflater& operator=(const Inflater&) = delete;
    ~Inflater();

    /// Decodes until `room` is full, `in` is used up or the stream ends, and drops from `in` what
    /// it used. Returns the number of bytes decoded.
    std::size_t inflate(BytesView& in, MutableBytesView room);
    /// The same for the last piece: throws unless the stream ends.
    std::size_t finish(BytesView in, MutableBytesView room);
    [[nodiscard]] bool ended() const { return ended_; }

   private:
    zng_stream stream_{};
    bool ended_ = false;
};

BytesView decode_zlib(BytesView in, MutableBytesView room);
BytesView encode_zlib(BytesView in, Buffer& room, std::uint64_t level);
/// A member of a zip archive without its first `skip_bytes`. `crc` covers those too.
BytesView inflate_zip_member(BytesView in, MutableBytesView room, std::uint64_t skip_bytes,
                             std::uint64_t crc);
/// The same for a member that is not compressed, and may go on after the `wanted_bytes`.
BytesView verify_zip_member(BytesView in, std::size_t wanted_bytes, std::uint64_t skip_bytes,
                            std::uint64_t crc);

/// Makes both use the libdeflate in this shared library, which is faster than zlib-ng. Returns
/// false, and goes back to zlib-ng, if there is none. Not while either is running.
bool use_libdeflate(const char* library_path);

}  // namespace hyperslab::codec
