#include "read/decode_block.hpp"

#include <atomic>

#include "geometry/copy.hpp"

namespace hyperslab {
namespace {

std::atomic<FallbackDecoder> fallback_decoder{nullptr};

}  // namespace

void set_fallback_decoder(FallbackDecoder decoder) { fallback_decoder = decoder; }

void decode_block(const BlockTable& table, std::size_t block, BytesView stored,
                  MutableBytesView out) {
    if (const auto [origin, number] = table.origin_of(block); &origin != &table) {
        return decode_block(origin, number, stored, out);
    }
    const BoxView box = table.boxes[block];
    Index count[max_ndim];
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) count[axis] = box.count(axis);
    try {
        decode(table.codecs[table.blocks[block].codec], {table.type, {count, box.ndim()}}, stored,
               out);
        if (table.swap_unit_bytes != 0) swap_bytes(out, table.swap_unit_bytes);
    } catch (const UnsupportedError&) {
        const FallbackDecoder decoder = fallback_decoder;
        if (decoder == nullptr || !decoder(table, block, out)) throw;
    }
    ++table.storage->counters().blocks_decoded;
}

CacheSlot::CacheSlot(const BlockTable& table, std::size_t block, std::optional<std::size_t> section)
    : storage_(*table.storage),
      key_{table.sources[table.blocks[block].source], table.blocks[block].offset,
           table.blocks[block].stored_bytes, table.decoded_bytes(block), section} {}

std::shared_ptr<const Buffer> CacheSlot::find() const {
    auto found = storage_.cache().find(key_);
    if (found) ++storage_.counters().cache_hits;
    return found;
}

Bytes read_head(const BlockTable& table, std::size_t block) {
    const BlockRecord& record = table.blocks[block];
    Bytes head(std::min<std::uint64_t>(record.stored_bytes, codec_head_bytes));
    table.sources[record.source]->read(record.offset, head);
    return head;
}

}  // namespace hyperslab
