#include "codec/codec.hpp"

#include "codec/registry.hpp"

namespace hyperslab {
namespace {

using namespace codec;
using Filters = std::span<const Filter>;

/// HDF5's limit.
constexpr std::size_t max_filters = 32;

const FilterKind& kind_of(const Filter& filter) {
    static constexpr FilterKind unknown{"", "unknown"};
    return filter.kind != nullptr ? *filter.kind : unknown;
}

bool compresses(const Filter& filter) {
    return kind_of(filter).compresses == nullptr || kind_of(filter).compresses(filter);
}

std::string filter_name(const Filter& filter, BytesView head) {
    const FilterKind& kind = kind_of(filter);
    if (kind.name_in_head != nullptr) return kind.name_in_head(filter, head);
    return filter.name.empty() ? std::string(kind.name) : filter.name;
}

BytesView decode_filter(const Filter& filter, const BlockLayout& block, BytesView in,
                        MutableBytesView room) {
    if (const auto decode = kind_of(filter).decode) return decode(filter, block, in, room);
    throw UnsupportedError(concat("the filter '", filter_name(filter, {}), "' is not supported"));
}

/// The most that the writer's `filters` made of a block: exact, unless one of them compresses.
std::size_t encoded_limit(Filters filters, std::size_t decoded_bytes) {
    // A compressor can expand its input: ZFP pads every axis, and frames have headers.
    const bool compressed = std::ranges::any_of(filters, compresses);
    std::size_t limit = compressed ? 4 * decoded_bytes + 65536 : decoded_bytes;
    for (const Filter& filter : filters) limit += kind_of(filter).trailer_bytes;
    return limit;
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
    if (earlier.empty() || kind_of(filter).trailer_bytes > 0) {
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

bool can_decode(const Codec& codec) {
    return std::ranges::all_of(
        codec, [](const Filter& filter) { return kind_of(filter).decode != nullptr; });
}

Encoder encoder_of(Codec codec) {
    const auto has_encoder = [](const Filter& filter) { return kind_of(filter).encode != nullptr; };
    if (!std::ranges::all_of(codec, has_encoder)) return {};
    return [codec = std::move(codec)](const BlockLayout& block, BytesView cells, Buffer& room) {
        thread_local Buffer spare;
        for (const Filter& filter : codec) {
            const BytesView encoded = filter.kind->encode(filter, block, cells, spare);
            if (encoded.data() != cells.data()) std::swap(spare, room);
            cells = encoded;
        }
        if (spare.size() > 2 * huge_page_bytes) spare = {};
        return cells;
    };
}

void check_decoded_size(const Codec& codec, BytesView head, std::uint64_t stored_bytes,
                        std::uint64_t decoded_bytes) {
    Preview preview{head, stored_bytes};
    for (auto filter = codec.rbegin(); filter != codec.rend(); ++filter) {
        const FilterKind& kind = kind_of(*filter);
        preview.size_bytes = kind.limit != nullptr ? kind.limit(*filter, preview) : unbounded;
        if (kind.trailer_bytes == 0) preview.head = {};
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

bool is_named_by_head(const Codec& codec) {
    return std::ranges::any_of(codec, [](const Filter& filter) {
        return kind_of(filter).name_in_head != nullptr && filter.name.empty();
    });
}

}  // namespace hyperslab
