#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "read/block_cells.hpp"
#include "system/buffer.hpp"

namespace hyperslab {

class ReadAhead;

/// Gets the cells of blocks from their files, for one thread, and keeps the counters.
class Fetcher {
   public:
    Fetcher(const BlockTable& table, const Selection& selection)
        : table_(table), selection_(selection) {}
    Fetcher(const Fetcher&) = delete;
    Fetcher& operator=(const Fetcher&) = delete;
    ~Fetcher();

    /// All that follows lies in this stretch of one file: fetch it whole at the first need.
    void expect(std::uint64_t offset, std::uint64_t size_bytes) {
        batch_offset_ = offset;
        batch_bytes_ = size_bytes;
    }

    /// All that follows belongs to this task of a schedule.
    void follow(ReadAhead& read_ahead, std::size_t task);

    /// Nothing else of the read waits beside this, so it is likely to be one turn of a loop.
    void read_around() { reads_around_ = true; }

    /// Copies picks of a plain block into `target`.
    void gather(std::size_t block, BoxView picks, const PickView& target);
    /// The same for a block with sections.
    void gather(std::size_t block, const Sections& sections, bool use_cache, BoxView picks,
                const PickView& target);
    /// Decodes all of a block that is not plain.
    void decode(std::size_t block, MutableBytesView out);
    /// A decoded block from the cache. If it is absent: null, or with `add`, decoded and cached.
    std::shared_ptr<const Buffer> cached(std::size_t block, bool add);

   private:
    enum class Origin : std::uint8_t { file, decoder };

    /// Copies picks through `read(offset, out)`, where the block's cells start at `block_offset`.
    template <Origin origin, class ReadBytes>
    void pick(const BlockCells& cells, BoxView picks, const PickView& target,
              std::uint64_t block_offset, Index skip_bytes, const ReadBytes& read) const;
    void request(const std::shared_ptr<const Source>& source, std::uint64_t offset,
                 MutableBytesView out);
    std::byte* in_batch(const std::shared_ptr<const Source>& source, std::uint64_t offset);

    const BlockTable& table_;
    const Selection& selection_;
    ReadAhead* read_ahead_ = nullptr;  ///< set while no request has missed the page cache
    std::size_t task_ = 0;
    bool reads_around_ = false;
    std::uint64_t batch_offset_ = 0;
    std::uint64_t batch_bytes_ = 0;
    std::optional<Scratch> batch_;
    std::uint64_t requests_ = 0;
    std::uint64_t bytes_read_ = 0;
};

}  // namespace hyperslab
