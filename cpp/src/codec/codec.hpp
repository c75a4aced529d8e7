// How a block's stored bytes become its cells. A codec is plain data, so ranks can exchange it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab {

enum class FilterId : std::uint8_t {
    /// Not ours to decode; `name` says what it is. See `set_fallback_decoder`.
    fallback,

    zlib,         ///< one zlib stream: HDF5's deflate filter and ADIOS 1's transform
    raw_deflate,  ///< a zip member. Parameters: leading bytes to drop, CRC-32 of the whole output
    bzip2,        ///< one or more whole bzip2 streams, back to back

    /// ADIOS2 2.8 and later, where the payload's header names the operator. `name` is the
    /// operator's if the metadata has it. Parameters: 1 if the writer was big-endian, the width of
    /// its size_t in bytes, the most axes that it gave to zfp, 1 if it was column-major.
    adios_operator,
    /// ADIOS2 before 2.8: one bare chunk, or a chunk count and the chunks. Or, where a later
    /// release
    /// appended, as `adios_operator`.
    adios_old_blosc,
    /// ADIOS2 before 2.8. Parameters: the mode (0 accuracy, 1 precision, 2 rate), the bits of its
    /// value as a double, 1 if the writer was column-major.
    adios_old_zfp,

    // HDF5 filters. The parameters are the filter's client data values.
    hdf5_shuffle,
    hdf5_fletcher32,
    hdf5_lzf,
    hdf5_zstd,
    hdf5_lz4,
    hdf5_blosc,
    hdf5_blosc2,
    hdf5_bitshuffle,
    hdf5_zfp,

    zip_stored,  ///< a zip member that is not compressed. Parameters: as for `raw_deflate`
};

struct Filter {
    FilterId id = FilterId::fallback;
    std::vector<std::uint64_t> parameters;
    std::string name;
    bool operator==(const Filter&) const = default;
};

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

/// How many leading bytes of a stored block the two functions below want, if it has that many.
inline constexpr std::size_t codec_head_bytes = 256;

/// Throws CorruptFileError if a stored block that starts with `head` cannot decode to
/// `decoded_bytes`, so that a file which lies about a size is refused before anything is allocated.
void check_decoded_size(const Codec& codec, BytesView head, std::uint64_t stored_bytes,
                        std::uint64_t decoded_bytes);

/// The compressor's name for users ("blosc", "gzip", "zfp"); empty if nothing compresses.
std::string codec_name(const Codec& codec, BytesView head);

/// The filter with this number in HDF5's registry; `fallback`, and named, if we cannot decode it.
Filter hdf5_filter(std::uint32_t number, std::vector<std::uint64_t> client_data,
                   const std::string& name);

}  // namespace hyperslab
