#include "codec/blosc_header.hpp"

#include "system/cursor.hpp"

namespace hyperslab::codec {
namespace {

constexpr unsigned snappy_format = 2;

[[noreturn]] void unsupported(const std::string& feature) {
    throw UnsupportedError(concat("Blosc data with ", feature, " is not supported"));
}

unsigned byte_at(BytesView chunk, std::size_t at) { return std::to_integer<unsigned>(chunk[at]); }

BytesView filters_of(BytesView chunk) {
    return chunk.subspan(BLOSC2_CHUNK_FILTER_CODES, BLOSC2_MAX_FILTERS);
}

}  // namespace

BloscHeader::BloscHeader(BytesView chunk) {
    Cursor cursor(chunk, "the Blosc header");
    version = cursor.u8();
    cursor.seek(BLOSC2_CHUNK_FLAGS);
    flags = cursor.u8();
    type_bytes = cursor.u8();
    decoded_bytes = cursor.u32();
    block_bytes = cursor.u32();
    stored_bytes = cursor.u32();
    if (std::max({decoded_bytes, block_bytes, stored_bytes}) > INT32_MAX ||
        stored_bytes < size_bytes()) {
        damaged("Blosc", "its header has an impossible size");
    }
}

bool BloscHeader::special(BytesView chunk) const {
    return extended() && byte_at(chunk, BLOSC2_CHUNK_BLOSC2_FLAGS) >> 4 != BLOSC2_NO_SPECIAL;
}

bool BloscHeader::has_delta(BytesView chunk) const {
    return (flags & BLOSC_DODELTA) != 0 ||
           (extended() && std::ranges::count(filters_of(chunk), std::byte{BLOSC_DELTA}) > 0);
}

void BloscHeader::require_built_in(BytesView chunk) const {
    if (version > BLOSC2_VERSION_FORMAT) unsupported(concat("format version ", version));
    const unsigned format = flags >> 5;
    if (format > BLOSC_ZSTD_FORMAT) unsupported("a plugin's codec");
    if (format == snappy_format && !uncompressed()) unsupported("the Snappy codec");
    if (!extended()) return;

    for (const std::byte code : filters_of(chunk)) {
        const auto filter = std::to_integer<unsigned>(code);
        if (filter >= BLOSC_LAST_FILTER) unsupported(concat("the plugin filter ", filter));
    }
    if (byte_at(chunk, BLOSC2_CHUNK_BLOSC2_FLAGS2) != 0) unsupported("blocks of varying length");
    const unsigned more_flags = byte_at(chunk, BLOSC2_CHUNK_BLOSC2_FLAGS);
    if ((more_flags & ~(BLOSC2_SPECIAL_MASK << 4 | BLOSC2_BIGENDIAN)) != 0) {
        unsupported("a dictionary, lazy blocks or instrumentation");
    }
    if (more_flags >> 4 >= BLOSC2_SPECIAL_UNINIT) damaged("Blosc", "the chunk holds no values");
}

std::size_t BloscHeader::list_bytes() const {
    if (block_bytes == 0) damaged("Blosc", "its header has an impossible size");
    const std::size_t bytes = divide_up(decoded_bytes, block_bytes) * sizeof(std::uint32_t);
    if (bytes > stored_bytes - size_bytes()) damaged("Blosc", "its list of blocks is cut short");
    return bytes;
}

std::vector<BloscBlock> BloscHeader::blocks(BytesView list) const {
    Cursor cursor(list, "the Blosc header");
    std::vector<BloscBlock> found(list.size() / sizeof(std::uint32_t));
    // A writer with several threads stores them in any order, so each ends at the next start.
    std::vector<std::size_t> starts;
    starts.reserve(found.size() + 1);
    for (BloscBlock& block : found) {
        block.offset = starts.emplace_back(cursor.u32());
        if (block.offset < size_bytes() + list.size() || block.offset >= stored_bytes) {
            damaged("Blosc", "a block starts outside its chunk");
        }
    }
    starts.push_back(stored_bytes);
    std::ranges::sort(starts);
    for (BloscBlock& block : found) {
        block.size_bytes = *std::ranges::upper_bound(starts, block.offset) - block.offset;
    }
    return found;
}

}  // namespace hyperslab::codec
