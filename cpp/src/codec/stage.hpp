// What the decoders and encoders of single filters share.
//
// A decoder is given at least as much room as sound input needs. It returns the decoded bytes:
// the front of that room or, where nothing has to be moved, a part of its input. It throws
// CorruptFileError for damaged input, and for output that does not fit.
//
// An encoder takes the room that it needs from a buffer, and returns the encoded bytes: a part of
// that buffer, or its input.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>

#include "codec/codec.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab::codec {

/// What is known of a stored block before it is read.
struct Preview {
    /// Its first bytes: as many as `codec_head_bytes`, or none.
    BytesView head;
    std::uint64_t size_bytes = 0;
};

inline constexpr std::uint64_t unbounded = UINT64_MAX;

/// The product, or `unbounded` if it overflows.
inline std::uint64_t times(std::uint64_t a, std::uint64_t b) {
    std::uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? unbounded : product;
}

inline std::uint64_t divide_up(std::uint64_t a, std::uint64_t b) {
    return a / b + (a % b != 0 ? 1 : 0);
}

/// 0 if the filter has no such parameter.
inline std::uint64_t parameter(const Filter& filter, std::size_t place) {
    return place < filter.parameters.size() ? filter.parameters[place] : 0;
}

template <class... Parts>
[[noreturn, gnu::cold]] void damaged(std::string_view codec, const Parts&... cause) {
    throw CorruptFileError(concat("the ", codec, " data is damaged: ", cause...));
}

[[noreturn, gnu::cold]] inline void too_long(std::string_view codec, std::size_t room_bytes) {
    damaged(codec, "it decodes to more than the ", room_bytes, " bytes expected");
}

/// The front of `room`, for output whose size a header states.
inline MutableBytesView claim(std::string_view codec, MutableBytesView room,
                              std::uint64_t size_bytes) {
    if (size_bytes > room.size()) too_long(codec, room.size());
    return room.first(size_bytes);
}

inline void require_size(std::string_view codec, BytesView decoded, std::uint64_t expected_bytes) {
    if (decoded.size() != expected_bytes) {
        damaged(codec, "it decodes to ", decoded.size(), " bytes instead of ", expected_bytes);
    }
}

template <auto release>
struct Releaser {
    void operator()(auto* object) const { release(object); }
};

/// Owns an object of a C library.
template <class Object, auto release>
using Owned = std::unique_ptr<Object, Releaser<release>>;

template <class Object>
Object* allocated(Object* object) {
    if (object == nullptr) throw std::bad_alloc();
    return object;
}

}  // namespace hyperslab::codec
