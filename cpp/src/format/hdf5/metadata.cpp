#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {
namespace {

/// The signature is at byte 0, 512, 1024, 2048 and so on.
std::uint64_t find_signature(Pages& pages) {
    for (std::uint64_t offset = 0; offset + file_signature.size() <= pages.file_bytes();
         offset = std::max<std::uint64_t>(512, 2 * offset)) {
        Cursor cursor(pages.view(offset, file_signature.size()), "the signature");
        if (cursor.text(file_signature.size()) == file_signature) return offset;
    }
    throw CorruptFileError("the file is not HDF5, or is truncated: it has no HDF5 signature");
}

Superblock read_superblock(Pages& pages) {
    constexpr std::uint64_t longest_bytes = 100;
    Superblock superblock;
    superblock.offset = find_signature(pages);
    const std::uint64_t present_bytes = pages.file_bytes() - superblock.offset;
    Cursor cursor(pages.view(superblock.offset, std::min(longest_bytes, present_bytes)),
                  "the superblock");
    cursor.skip(file_signature.size());
    const unsigned version = cursor.u8();
    if (version > 3) return superblock;

    const bool early = version < 2;
    if (early) cursor.skip(4);  // versions of other structures
    const unsigned address_bytes = cursor.u8();
    const unsigned length_bytes = cursor.u8();
    if (early) cursor.skip(5);  // the sizes of group nodes
    const std::uint32_t flags = early ? cursor.u32() : cursor.u8();
    // HDF5 before 1.8 left both low bits set in the files that it closed.
    superblock.open_for_writing = (flags & (early ? 3 : 1)) == 1;
    superblock.open_for_swmr = !early && (flags & 4) != 0;
    if (version == 1) cursor.skip(4);  // the size of chunk nodes
    if (address_bytes != 8 || length_bytes != 8) return superblock;

    const std::uint64_t base = cursor.u64();
    cursor.skip(8);  // free-space information, or the superblock's extension
    const std::uint64_t end = cursor.u64();
    // A file driver's block means that the addresses may span several files.
    if (early && cursor.u64() != no_address) return superblock;
    if (end < base) throw CorruptFileError("the superblock is damaged: it ends before it starts");
    if (end - base > present_bytes && !superblock.open_for_swmr) {
        const std::string message = concat(
            "the file is truncated, or was not closed by its writer: ", end - base - present_bytes,
            " bytes are missing after its ", pages.file_bytes());
        if (superblock.open_for_writing) throw UnfinishedError(message);
        throw CorruptFileError(message);
    }
    if (early) {
        cursor.skip(8);  // the root's name
        superblock.root = cursor.u64();
    }
    return superblock;
}

}  // namespace

Metadata::Metadata(Pages pages) : pages_(std::move(pages)), superblock_(read_superblock(pages_)) {}

Cursor Metadata::signed_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                           std::string_view what) {
    Cursor cursor = at(address, size_bytes, what);
    if (cursor.text(signature.size()) != signature) damaged(address, what, "has no signature");
    return cursor;
}

void Metadata::damaged(Address address, std::string_view what, std::string_view fault) const {
    throw CorruptFileError(
        concat("the file is damaged: ", what, " at byte ", offset_of(address), " ", fault));
}

TreeNode::TreeNode(Metadata& metadata, Address address, Kind kind, int parent_level) {
    constexpr std::uint64_t head_bytes = 24;
    constexpr std::string_view what = "a B-tree node";
    Cursor cursor = metadata.signed_at(address, head_bytes, "TREE", what);
    if (cursor.read<Kind>() != kind) metadata.damaged(address, what, "is of the wrong kind");
    level = cursor.u8();
    children = cursor.u16();
    first_key = address + head_bytes;
    if (parent_level != root && (level != parent_level - 1 || children == 0)) {
        metadata.damaged(address, what, "does not fit its parent");
    }
}

}  // namespace hyperslab::hdf5
