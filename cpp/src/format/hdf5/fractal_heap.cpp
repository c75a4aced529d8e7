#include "format/hdf5/fractal_heap.hpp"

#include "format/hdf5/btree2.hpp"
#include "format/hdf5/checksum.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view fractal_heap = "a fractal heap";
constexpr std::string_view fractal_block = "a fractal heap's block";

}  // namespace

FractalHeap::FractalHeap(Metadata& metadata, Address address)
    : metadata_(&metadata), address_(address) {
    const std::uint64_t length_bytes = metadata.length_bytes();
    Fields start = metadata.signed_at(address, 9, "FRHP", fractal_heap);
    start.skip(3);
    const std::uint64_t filter_bytes = start.u16();
    const std::uint64_t size_bytes = 22 + 12 * length_bytes + 3 * metadata.address_bytes() +
                                     (filter_bytes > 0 ? length_bytes + 4 + filter_bytes : 0);
    Fields fields = metadata.checked_at(address, size_bytes, "FRHP", fractal_heap);
    if (filter_bytes > 0) throw UnsupportedError("a group's names are compressed");
    fields.version(0, 0);
    id_bytes_ = fields.u16();
    fields.skip(2);
    checks_blocks_ = (fields.u8() & 2) != 0;
    const std::uint64_t max_object_bytes = fields.u32();
    fields.skip(length_bytes);  // the next id of a huge object
    huge_objects_ = fields.address();
    fields.skip(9 * length_bytes + metadata.address_bytes());  // free space and statistics
    width_ = fields.u16();
    min_block_bytes_ = fields.length();
    max_direct_bytes_ = fields.length();
    const unsigned offset_bits = fields.u16();
    fields.skip(2);  // the rows of a new root
    root_ = fields.address();
    root_rows_ = fields.u16();
    if (!std::has_single_bit(width_) || !std::has_single_bit(min_block_bytes_) ||
        !std::has_single_bit(max_direct_bytes_) || min_block_bytes_ > max_direct_bytes_ ||
        max_direct_bytes_ > UINT32_MAX || offset_bits > 64 || root_rows_ > 64) {
        fields.damaged("has blocks of impossible sizes");
    }
    offset_bytes_ = (offset_bits + 7) / 8;
    size_field_bytes_ =
        std::min(bytes_to_hold(max_direct_bytes_ - 1), bytes_to_hold(max_object_bytes));
}

Stored FractalHeap::object(Fields id) const {
    enum : std::uint8_t { managed, huge, tiny };
    const unsigned first = id.u8();
    if (first >> 4 == huge) return huge_object(id);
    if (first >> 4 == tiny) {
        const BytesView bytes = id.take((first & 15) + 1);
        return {address_, {bytes.begin(), bytes.end()}};
    }
    if (first >> 4 != managed) id.damaged("names an object of no known kind");
    const std::uint64_t offset = id.number(offset_bytes_);
    const std::uint64_t size_bytes = id.number(size_field_bytes_);
    const Block block = block_at(offset);
    const std::uint64_t skipped_bytes = offset - block.offset;
    if (skipped_bytes > block.size_bytes || size_bytes > block.size_bytes - skipped_bytes) {
        metadata_->damaged(block.address, fractal_block, "is too short for one of its objects");
    }
    verify_direct(block);
    return metadata_->copy(block.address + skipped_bytes, size_bytes, fractal_block);
}

Stored FractalHeap::huge_object(Fields id) const {
    constexpr unsigned huge_object_index = 1;
    Address address = no_address;
    std::uint64_t size_bytes = 0;
    const auto take_place = [&](Fields& fields) {
        address = fields.address();
        size_bytes = fields.length();
    };
    if (id_bytes_ > metadata_->address_bytes() + metadata_->length_bytes()) {
        take_place(id);
    } else {
        const std::uint64_t key = id.number(std::min<std::size_t>(id.remaining(), 8));
        const auto key_of = [&](Fields record) {
            record.skip(metadata_->address_bytes() + metadata_->length_bytes());
            return record.length();
        };
        BTree2(*metadata_, huge_objects_, huge_object_index)
            .walk([&](Fields record) { return key_of(record) < key; },
                  [&](Fields record) {
                      if (key_of(record) == key) take_place(record);
                      return false;
                  });
    }
    if (address == no_address) metadata_->damaged(address_, fractal_heap, "lacks an object");
    return metadata_->copy(address, size_bytes, "a fractal heap's large object");
}

FractalHeap::Block FractalHeap::block_at(std::uint64_t offset) const {
    const std::uint64_t address_bytes = metadata_->address_bytes();
    const std::uint64_t first_row_bytes = width_ * min_block_bytes_;
    Block block{root_, 0, min_block_bytes_};
    // Each indirect block has fewer rows than its parent.
    for (std::uint64_t rows = root_rows_; rows > 0;) {
        const Address children = block.address + block_head_bytes();
        metadata_->verify(block.address, block_head_bytes() + rows * width_ * address_bytes, "FHIB",
                          fractal_block);
        const std::uint64_t within = offset - block.offset;
        const std::uint64_t row = std::bit_width(within / first_row_bytes);
        if (row >= rows) metadata_->damaged(block.address, fractal_block, "lacks an object");
        const std::uint64_t size_bytes =
            row == 0 ? min_block_bytes_ : min_block_bytes_ << (row - 1);
        const std::uint64_t column = within / size_bytes % width_;
        const Address child = children + (row * width_ + column) * address_bytes;
        block = {metadata_->at(child, address_bytes, fractal_block).address(),
                 offset - within % size_bytes, size_bytes};
        rows = size_bytes > max_direct_bytes_ ? std::bit_width(size_bytes / first_row_bytes) : 0;
        rows = std::min(rows, row);
    }
    return block;
}

void FractalHeap::verify_direct(const Block& block) const {
    metadata_->once(block.address, block.size_bytes, [&] {
        metadata_->signed_at(block.address, 4, "FHDB", fractal_block);
        if (!checks_blocks_) return;
        // The checksum covers the whole block, with zeros in its own place.
        Stored stored = metadata_->copy(block.address, block.size_bytes, fractal_block);
        Fields fields = metadata_->over(stored, fractal_block);
        fields.skip(block_head_bytes());
        const std::uint32_t expected = fields.u32();
        std::fill_n(&stored.bytes[block_head_bytes()], checksum_bytes, std::byte{0});
        if (!has_checksum(stored.bytes, expected)) fields.damaged("has a wrong checksum");
    });
}

}  // namespace hyperslab::hdf5
