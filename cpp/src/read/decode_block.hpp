#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "index/block_table.hpp"

namespace hyperslab {

/// Turns a block's stored bytes into its cells, swapped if the table says so, and counts it.
/// `out` has `table.decoded_bytes(block)` bytes. Errors do not name the block: add that context.
void decode_block(const BlockTable& table, std::size_t block, BytesView stored,
                  MutableBytesView out);

/// A decoded block, or one of its sections, in the file's cache.
class CacheSlot {
   public:
    CacheSlot(const BlockTable& table, std::size_t block, std::optional<std::size_t> section = {});

    /// Null if it is absent. Counts a hit.
    [[nodiscard]] std::shared_ptr<const Buffer> find() const;
    void fill(std::shared_ptr<const Buffer> decoded) const {
        storage_.cache().insert(key_, std::move(decoded));
    }

   private:
    Storage& storage_;
    BlockCache::Key key_;
};

/// The first bytes of a stored block, for `codec_name` and `check_decoded_size`.
Bytes read_head(const BlockTable& table, std::size_t block);

/// Asked for a block whose codec the core lacks. Fills `out` with the block's cells as a read
/// delivers them and returns true, or returns false to let the UnsupportedError stand.
using FallbackDecoder = bool (*)(const BlockTable& table, std::size_t block, MutableBytesView out);
void set_fallback_decoder(FallbackDecoder decoder);

}  // namespace hyperslab
