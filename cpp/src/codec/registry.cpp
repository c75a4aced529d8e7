#include "codec/registry.hpp"

#include <stdexcept>

#include "codec/adios.hpp"
#include "codec/blosc.hpp"
#include "codec/blosc_frame.hpp"
#include "codec/bzip2.hpp"
#include "codec/deflate.hpp"
#include "codec/fletcher32.hpp"
#include "codec/lz4.hpp"
#include "codec/lzf.hpp"
#include "codec/shuffle.hpp"
#include "codec/zfp.hpp"
#include "codec/zstd.hpp"

namespace hyperslab {
namespace {

using namespace codec;

/// For a decoder that needs only the bytes.
template <auto decode>
BytesView bare(const Filter& /*filter*/, const BlockLayout& /*block*/, BytesView in,
               MutableBytesView room) {
    return decode(in, room);
}

template <auto limit>
std::uint64_t by_head(const Filter& /*filter*/, const Preview& stored) {
    return limit(stored);
}

template <std::uint64_t ratio>
std::uint64_t by_ratio(const Filter& /*filter*/, const Preview& stored) {
    return times(stored.size_bytes, ratio);
}

/// For an encoder that needs only the bytes and the filter's first parameter.
template <auto encode>
BytesView with_setting(const Filter& filter, const BlockLayout& /*block*/, BytesView in,
                       Buffer& room) {
    return encode(in, room, parameter(filter, 0));
}

bool never(const Filter& /*filter*/) { return false; }

/// The parameters of HDF5's filters are their client data values.
constexpr FilterKind filter_kinds[] = {
    // Also ADIOS 1's transform.
    {"zlib", "gzip", 1, bare<decode_zlib>, by_ratio<max_deflate_ratio>, with_setting<encode_zlib>},
    {"shuffle", "shuffle", 2,
     [](auto& filter, auto&, auto in, auto room) {
         return unshuffle(in, room, parameter(filter, 0));
     },
     by_ratio<1>, with_setting<shuffle>, never},
    {"fletcher32", "fletcher32", 3,
     [](auto&, auto&, auto in, auto) { return strip_fletcher32(in); },
     [](auto&, auto& stored) {
         return stored.size_bytes - std::min(stored.size_bytes, fletcher32_bytes);
     },
     [](auto&, auto&, auto in, auto& room) { return append_fletcher32(in, room); }, never,
     fletcher32_bytes},
    {"szip", "szip", 4},
    {"nbit", "nbit", 5},
    {"scaleoffset", "scaleoffset", 6},
    // One or more whole streams, back to back.
    {"bzip2", "bzip2", 307, bare<decode_bzip2>, by_ratio<max_bzip2_ratio>,
     with_setting<encode_bzip2>},
    {"lzf", "lzf", 32000, bare<decode_lzf>, by_ratio<max_lzf_ratio>,
     [](auto&, auto&, auto in, auto& room) { return encode_lzf(in, room); }},
    // The plugin reads only Blosc 1's chunks, which our library does not write.
    {"blosc", "blosc", 32001, bare<decode_blosc>, by_head<blosc_limit>},
    {"lz4", "lz4", 32004, bare<decode_hdf5_lz4>, by_head<hdf5_lz4_limit>,
     with_setting<encode_hdf5_lz4>},
    {"bitshuffle", "bitshuffle", 32008,
     [](auto& filter, auto&, auto in, auto room) { return decode_bitshuffle(filter, in, room); },
     bitshuffle_limit, nullptr, bitshuffle_compresses},
    {"zfp", "zfp", 32013,
     [](auto& filter, auto& block, auto in, auto room) {
         return decode_hdf5_zfp(filter, block.type, in, room);
     },
     by_ratio<max_zfp_ratio>},
    {"zstd", "zstd", 32015, bare<decode_zstd>, by_head<zstd_limit>, with_setting<encode_zstd>},
    {"blosc2", "blosc2", 32026, bare<decode_blosc_frame>, by_head<blosc_frame_limit>},

    // The members of a zip archive. Parameters: leading bytes to drop, CRC-32 of the whole member.
    {"zip_deflated", "gzip", 0,
     [](auto& filter, auto&, auto in, auto room) {
         return inflate_zip_member(in, room, parameter(filter, 0), parameter(filter, 1));
     },
     by_ratio<max_deflate_ratio>},
    {"zip_stored", "", 0,
     [](auto& filter, auto&, auto in, auto room) {
         return verify_zip_member(in, room.size(), parameter(filter, 0), parameter(filter, 1));
     },
     by_ratio<1>, nullptr, never},

    // ADIOS2 2.8 and later. Parameters: 1 if the writer was big-endian, the width of its size_t in
    // bytes, the most axes that it gave to zfp, 1 if it was column-major.
    {"adios_operator", "", 0, decode_adios_operator, adios_operator_limit, nullptr, nullptr, 0,
     adios_operator_name},
    // ADIOS2 before 2.8: one bare chunk, or a chunk count and the chunks. Where a later release
    // appended, it is as "adios_operator".
    {"adios_old_blosc", "blosc", 0, bare<decode_adios_old_blosc>, by_head<adios_old_blosc_limit>},
    // ADIOS2 before 2.8. Parameters: the mode (0 accuracy, 1 precision, 2 rate), the bits of its
    // value as a double, 1 if the writer was column-major.
    {"adios_old_zfp", "zfp", 0, decode_adios_old_zfp, by_ratio<max_zfp_ratio>},
};

}  // namespace

bool Filter::is(std::string_view key) const { return kind != nullptr && kind->key == key; }

const FilterKind* filter_kind(std::string_view key) {
    const auto* found = std::ranges::find(filter_kinds, key, &FilterKind::key);
    if (found == std::end(filter_kinds))
        throw std::logic_error(concat("no filter is called ", key));
    return found;
}

Filter hdf5_filter(std::uint32_t number, std::vector<std::uint64_t> client_data,
                   const std::string& name) {
    const auto* known = std::ranges::find(filter_kinds, number, &FilterKind::hdf5_number);
    if (number != 0 && known != std::end(filter_kinds)) return {known, std::move(client_data), ""};
    // Plugins often append a version and an address to their name.
    const std::string short_name = name.substr(0, name.find_first_of(";:"));
    return {nullptr, std::move(client_data),
            short_name.empty() ? concat("filter ", number) : concat(short_name, " (", number, ")")};
}

}  // namespace hyperslab
