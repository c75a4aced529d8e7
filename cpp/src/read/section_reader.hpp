// Reading a large compressed block by the sections that hold the wanted bytes.
#pragma once

#include <memory>
#include <optional>

#include "codec/sections.hpp"
#include "index/block_table.hpp"
#include "system/buffer.hpp"

namespace hyperslab {

/// A block's sections, which live as long as the table; null if the block is plain, small, or has
/// to be decoded whole. The first call reads its headers.
const Sections* sections_of(const BlockTable& table, std::size_t block);

/// How much of such a block to read in one go, so that the two sections at the ends, which
/// neighbouring reads decode too, are a small share.
std::size_t portion_bytes(const Sections& sections);

/// Gives one thread any of a block's decoded bytes, in their stored byte order.
class SectionReader {
   public:
    SectionReader(const BlockTable& table, std::size_t block, const Sections& sections,
                  bool use_cache, ReadStored read_stored)
        : table_(table),
          block_(block),
          sections_(sections),
          use_cache_(use_cache),
          read_stored_(std::move(read_stored)) {}

    /// Calls that go forward through the block decode no section twice.
    void read(std::uint64_t first_byte, MutableBytesView out);

   private:
    void decode(std::size_t section, MutableBytesView out) const;
    const std::byte* hold(std::size_t section);

    const BlockTable& table_;
    std::size_t block_;
    const Sections& sections_;
    bool use_cache_;
    ReadStored read_stored_;
    std::optional<std::size_t> held_section_;
    const std::byte* held_ = nullptr;  ///< in one of the next two
    std::shared_ptr<const Buffer> cached_;
    std::optional<Scratch> scratch_;
};

}  // namespace hyperslab
