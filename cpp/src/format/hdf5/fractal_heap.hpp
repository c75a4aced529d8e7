// Fractal heaps, which hold the links and attributes of an object that has many.
#pragma once

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

class FractalHeap {
   public:
    /// Throws UnsupportedError if its blocks are compressed.
    FractalHeap(Metadata& metadata, Address address);

    /// The object that an id names. The id is read before any metadata is.
    [[nodiscard]] Stored object(Fields id) const;

   private:
    /// Part of the heap's own space of offsets.
    struct Block {
        Address address;
        std::uint64_t offset;
        std::uint64_t size_bytes;
    };

    [[nodiscard]] Stored huge_object(Fields id) const;
    /// The direct block that holds an offset.
    [[nodiscard]] Block block_at(std::uint64_t offset) const;
    void verify_direct(const Block& block) const;
    [[nodiscard]] std::uint64_t block_head_bytes() const {
        return 5 + metadata_->address_bytes() + offset_bytes_;
    }

    Metadata* metadata_;
    Address address_;
    std::uint64_t id_bytes_;
    bool checks_blocks_;
    Address huge_objects_;
    // Blocks form rows of `width_`. The first two rows have the least size, and each later one
    // twice that of the one before.
    std::uint64_t width_;
    std::uint64_t min_block_bytes_;
    std::uint64_t max_direct_bytes_;
    std::size_t offset_bytes_;
    std::size_t size_field_bytes_;
    Address root_;
    /// 0 if the root is a direct block.
    std::uint64_t root_rows_;
};

}  // namespace hyperslab::hdf5
