// How a block's stored bytes become its cells, and the other way.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"
#include "system/buffer.hpp"

namespace hyperslab {

struct FilterKind;

struct Filter {
    /// A row of codec/registry.cpp, or null if it has none. See `set_fallback_decoder`.
    const FilterKind* kind = nullptr;
    /// The row says what they mean.
    std::vector<std::uint64_t> parameters;
    /// For users, where the file has another than the row.
    std::string name;

    [[nodiscard]] bool is(std::string_view key) const;
    bool operator==(const Filter&) const = default;
};

/// The row with this key, which must exist.
const FilterKind* filter_kind(std::string_view key);

/// Filters in the order that the writer applied them. None: the block is stored as it is.
using Codec = std::vector<Filter>;

/// The block that a codec is to produce.
struct BlockLayout {
    DataType type;
    ExtentsView count;
};

/// Decodes a whole block, filling exactly `out`. Thread-safe. Throws CorruptFileError for damaged
/// input or another decoded size, and UnsupportedError that names a filter it lacks.
void decode(const Codec& codec, const BlockLayout& block, BytesView stored, MutableBytesView out);

/// Whether `decode` has all these filters.
bool can_decode(const Codec& codec);

/// Returns the stored form of a block's dense cells, in `room` or where they are. Thread-safe.
using Encoder = std::function<BytesView(const BlockLayout&, BytesView cells, Buffer& room)>;

/// Empty if one of the filters has no encoder.
Encoder encoder_of(Codec codec);

/// How many leading bytes of a stored block the two functions below want, if it has that many.
inline constexpr std::size_t codec_head_bytes = 256;

/// Throws CorruptFileError if a stored block that starts with `head` cannot decode to
/// `decoded_bytes`, so that a file which lies about a size is refused before anything is allocated.
void check_decoded_size(const Codec& codec, BytesView head, std::uint64_t stored_bytes,
                        std::uint64_t decoded_bytes);

/// The compressor's name for users ("blosc", "gzip", "zfp"); empty if nothing compresses.
std::string codec_name(const Codec& codec, BytesView head);

/// Whether `codec_name` looks at the head.
bool is_named_by_head(const Codec& codec);

/// The filter with this number in HDF5's registry; it has a name even if we cannot decode it.
Filter hdf5_filter(std::uint32_t number, std::vector<std::uint64_t> client_data,
                   const std::string& name);

}  // namespace hyperslab
