#include "codec/codec.hpp"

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
#include "system/buffer.hpp"

namespace hyperslab {
namespace {

using namespace codec;
using Filters = std::span<const Filter>;

/// HDF5's limit.
constexpr std::size_t max_filters = 32;

struct Hdf5Filter {
    std::uint32_t number;
    FilterId id;
    std::string_view name;
};

/// The names are h5py's and hdf5plugin's.
constexpr Hdf5Filter hdf5_filters[] = {
    {1, FilterId::zlib, "gzip"},
    {2, FilterId::hdf5_shuffle, "shuffle"},
    {3, FilterId::hdf5_fletcher32, "fletcher32"},
    {4, FilterId::fallback, "szip"},
    {5, FilterId::fallback, "nbit"},
    {6, FilterId::fallback, "scaleoffset"},
    {307, FilterId::bzip2, "bzip2"},
    {32000, FilterId::hdf5_lzf, "lzf"},
    {32001, FilterId::hdf5_blosc, "blosc"},
    {32004, FilterId::hdf5_lz4, "lz4"},
    {32008, FilterId::hdf5_bitshuffle, "bitshuffle"},
    {32013, FilterId::hdf5_zfp, "zfp"},
    {32015, FilterId::hdf5_zstd, "zstd"},
    {32026, FilterId::hdf5_blosc2, "blosc2"},
};

bool compresses(const Filter& filter) {
    if (filter.id == FilterId::hdf5_bitshuffle) return bitshuffle_compresses(filter);
    return filter.id != FilterId::hdf5_shuffle && filter.id != FilterId::hdf5_fletcher32 &&
           filter.id != FilterId::zip_stored;
}

std::string filter_name(const Filter& filter, BytesView head) {
    if (filter.id == FilterId::adios_operator) return adios_operator_name(filter, head);
    if (!filter.name.empty()) return filter.name;
    if (filter.id == FilterId::raw_deflate) return "gzip";
    if (filter.id == FilterId::adios_old_blosc) return "blosc";
    if (filter.id == FilterId::adios_old_zfp) return "zfp";
    if (filter.id == FilterId::fallback) return "unknown";
    return std::string(std::ranges::find(hdf5_filters, filter.id, &Hdf5Filter::id)->name);
}

BytesView decode_filter(const Filter& filter, const BlockLayout& block, BytesView in,
                        MutableBytesView room) {
    switch (filter.id) {
        case FilterId::fallback:
            break;
        case FilterId::zlib:
            return decode_zlib(in, room);
        case FilterId::raw_deflate:
            return inflate_zip_member(in, room, parameter(filter, 0), parameter(filter, 1));
        case FilterId::zip_stored:
            return verify_zip_member(in, room.size(), parameter(filter, 0), parameter(filter, 1));
        case FilterId::bzip2:
            return decode_bzip2(in, room);
        case FilterId::adios_operator:
            return decode_adios_operator(filter, block, in, room);
        case FilterId::adios_old_blosc:
            return decode_adios_old_blosc(in, room);
        case FilterId::adios_old_zfp:
            return decode_adios_old_zfp(filter, block, in, room);
        case FilterId::hdf5_shuffle:
            return unshuffle(in, room, parameter(filter, 0));
        case FilterId::hdf5_fletcher32:
            return strip_fletcher32(in);
        case FilterId::hdf5_lzf:
            return decode_lzf(in, room);
        case FilterId::hdf5_zstd:
            return decode_zstd(in, room);
        case FilterId::hdf5_lz4:
            return decode_hdf5_lz4(in, room);
        case FilterId::hdf5_blosc:
            return decode_blosc(in, room);
        case FilterId::hdf5_blosc2:
            return decode_blosc_frame(in, room);
        case FilterId::hdf5_bitshuffle:
            return decode_bitshuffle(filter, in, room);
        case FilterId::hdf5_zfp:
            return decode_hdf5_zfp(filter, block.type, in, room);
    }
    throw UnsupportedError(concat("the filter '", filter_name(filter, {}), "' is not supported"));
}

/// The most that a filter can make of these bytes.
std::uint64_t decoded_limit(const Filter& filter, const Preview& stored) {
    const std::uint64_t size = stored.size_bytes;
    switch (filter.id) {
        case FilterId::fallback:
            break;
        case FilterId::zlib:
        case FilterId::raw_deflate:
            return times(size, max_deflate_ratio);
        case FilterId::bzip2:
            return times(size, max_bzip2_ratio);
        case FilterId::adios_operator:
            return adios_operator_limit(filter, stored);
        case FilterId::adios_old_blosc:
            return adios_old_blosc_limit(stored);
        case FilterId::adios_old_zfp:
        case FilterId::hdf5_zfp:
            return times(size, max_zfp_ratio);
        case FilterId::zip_stored:
        case FilterId::hdf5_shuffle:
            return size;
        case FilterId::hdf5_fletcher32:
            return size - std::min(size, fletcher32_bytes);
        case FilterId::hdf5_lzf:
            return times(size, max_lzf_ratio);
        case FilterId::hdf5_zstd:
            return zstd_limit(stored);
        case FilterId::hdf5_lz4:
            return hdf5_lz4_limit(stored);
        case FilterId::hdf5_blosc:
            return blosc_limit(stored);
        case FilterId::hdf5_blosc2:
            return blosc_frame_limit(stored);
        case FilterId::hdf5_bitshuffle:
            return bitshuffle_limit(filter, stored);
    }
    return unbounded;
}

/// The most that the writer's `filters` made of a block: exact, unless one of them compresses.
std::size_t encoded_limit(Filters filters, std::size_t decoded_bytes) {
    // A compressor can expand its input: ZFP pads every axis, and frames have headers.
    const bool compressed = std::ranges::any_of(filters, compresses);
    return (compressed ? 4 * decoded_bytes + 65536 : decoded_bytes) +
           fletcher32_bytes * std::ranges::count(filters, FilterId::hdf5_fletcher32, &Filter::id);
}

/// Undoes the last of `filters`, then the others. Only the first decodes into `out`.
void undo(Filters filters, const BlockLayout& block, BytesView in, MutableBytesView out) {
    if (filters.empty()) {
        if (in.size() != out.size()) {
            throw CorruptFileError(concat("the data is damaged: it decodes to ", in.size(),
                                          " bytes instead of ", out.size()));
        }
        if (in.data() != out.data()) std::ranges::copy(in, out.data());
        return;
    }
    const Filter& filter = filters.back();
    const Filters earlier = filters.first(filters.size() - 1);
    if (earlier.empty() || filter.id == FilterId::hdf5_fletcher32) {
        undo(earlier, block, decode_filter(filter, block, in, out), out);
    } else {
        const Scratch room(encoded_limit(earlier, out.size()));
        undo(earlier, block, decode_filter(filter, block, in, room.view()), out);
    }
}

}  // namespace

void decode(const Codec& codec, const BlockLayout& block, BytesView stored, MutableBytesView out) {
    if (codec.size() > max_filters) {
        throw CorruptFileError(concat("the block has ", codec.size(), " filters"));
    }
    undo(codec, block, stored, out);
}

void check_decoded_size(const Codec& codec, BytesView head, std::uint64_t stored_bytes,
                        std::uint64_t decoded_bytes) {
    Preview preview{head, stored_bytes};
    for (auto filter = codec.rbegin(); filter != codec.rend(); ++filter) {
        preview.size_bytes = decoded_limit(*filter, preview);
        if (filter->id != FilterId::hdf5_fletcher32) preview.head = {};
    }
    if (decoded_bytes > preview.size_bytes) {
        throw CorruptFileError(concat("the block's shape needs ", decoded_bytes, " bytes, but its ",
                                      stored_bytes, " stored bytes decode to at most ",
                                      preview.size_bytes));
    }
}

std::string codec_name(const Codec& codec, BytesView head) {
    // The last, since filters such as scale-offset only prepare the cells for a compressor.
    const auto found = std::find_if(codec.rbegin(), codec.rend(), compresses);
    return found == codec.rend() ? "" : filter_name(*found, head);
}

Filter hdf5_filter(std::uint32_t number, std::vector<std::uint64_t> client_data,
                   const std::string& name) {
    const auto* known = std::ranges::find(hdf5_filters, number, &Hdf5Filter::number);
    if (known != std::end(hdf5_filters)) {
        return {known->id, std::move(client_data), std::string(known->name)};
    }
    // Plugins often append a version and an address to their name.
    const std::string short_name = name.substr(0, name.find_first_of(";:"));
    return {FilterId::fallback, std::move(client_data),
            short_name.empty() ? concat("filter ", number) : concat(short_name, " (", number, ")")};
}

}  // namespace hyperslab
