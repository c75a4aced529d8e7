#include "format/hdf5/metadata.hpp"

#include "format/hdf5/checksum.hpp"

namespace hyperslab::hdf5 {

std::optional<std::uint64_t> find_signature(
    std::uint64_t file_bytes, const std::function<void(std::uint64_t, MutableBytesView)>& read) {
    std::string found(file_signature.size(), '\0');
    for (std::uint64_t offset = 0; offset + found.size() <= file_bytes;
         offset = std::max<std::uint64_t>(512, 2 * offset)) {
        read(offset, std::as_writable_bytes(std::span(found)));
        if (found == file_signature) return offset;
    }
    return std::nullopt;
}

Metadata::Metadata(Pages pages) : pages_(std::move(pages)) {
    const auto offset = find_signature(file_bytes(), [&](std::uint64_t at, MutableBytesView out) {
        std::ranges::copy(pages_.view(at, out.size()), out.begin());
    });
    if (!offset) {
        throw CorruptFileError("the file is not HDF5, or is truncated: it has no HDF5 signature");
    }
    superblock_.offset = *offset;
    read_superblock();
}

void Metadata::read_superblock() {
    constexpr std::string_view what = "the superblock";
    constexpr std::uint64_t longest_bytes = 100;
    const std::uint64_t present_bytes = file_bytes() - superblock_.offset;
    Fields fields = at(0, std::min(longest_bytes, present_bytes), what);
    fields.skip(file_signature.size());
    superblock_.version = fields.u8();
    if (superblock_.version > 3) return;

    const bool early = superblock_.version < 2;
    if (early) fields.skip(4);  // versions of other structures
    const Widths widths = superblock_.widths = {fields.u8(), fields.u8()};
    if (early) fields.skip(5);  // the sizes of group nodes
    const std::uint32_t flags = early ? fields.u32() : fields.u8();
    // HDF5 before 1.8 left both low bits set in the files that it closed.
    superblock_.open_for_writing = (flags & (early ? 3 : 1)) == 1;
    superblock_.open_for_swmr = !early && (flags & 4) != 0;
    if (superblock_.version == 1) fields.skip(4);  // the size of chunk nodes
    for (const unsigned width : {widths.address_bytes, widths.length_bytes}) {
        if (width == 16 || width == 32) return;
        if (width != 2 && width != 4 && width != 8) fields.damaged("has numbers of no valid size");
    }

    const auto address = [&] { return fields.number_or_none(widths.address_bytes); };
    const std::uint64_t base = address();
    const Address extension = address();
    const std::uint64_t end = address();
    // A file driver's block means that the addresses may span several files.
    if (early && address() != no_address) return;
    if (early) fields.skip(widths.length_bytes);  // the root's name
    const Address root = address();
    if (!early) checked_at(0, fields.position(), file_signature, what);
    if (end < base) damaged(0, what, "ends before it starts");
    if (end - base > present_bytes && !superblock_.open_for_swmr) {
        const std::string message = concat(
            "the file is truncated, or was not closed by its writer: ", end - base - present_bytes,
            " bytes are missing after its ", file_bytes());
        if (superblock_.open_for_writing) throw UnfinishedError(message);
        throw CorruptFileError(message);
    }
    if (root == no_address) damaged(0, what, "names no root group");
    superblock_.root = root;
    superblock_.extension = early ? no_address : extension;
}

Fields Metadata::signed_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                           std::string_view what) {
    Fields fields = at(address, size_bytes, what);
    if (fields.text(signature.size()) != signature) fields.damaged("has no signature");
    return fields;
}

Fields Metadata::checked_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                            std::string_view what) {
    require(address, size_bytes, what);
    // Before a size that damage has made huge is believed.
    if (size_bytes > Pages::page_bytes) signed_at(address, signature.size(), signature, what);
    Fields whole = at(address, size_bytes + checksum_bytes, what);
    const BytesView bytes = whole.take(size_bytes);
    Fields fields = over(bytes, address, what);
    if (fields.text(signature.size()) != signature) fields.damaged("has no signature");
    if (!has_checksum(bytes, whole.u32())) fields.damaged("has a wrong checksum");
    return fields;
}

Stored Metadata::copy(Address address, std::uint64_t size_bytes, std::string_view what) {
    require(address, size_bytes, what);
    Stored stored{address, Bytes(size_bytes)};
    pages_.read(offset_of(address), stored.bytes);
    return stored;
}

void Metadata::fail_beyond_end(std::uint64_t offset, std::uint64_t size_bytes,
                               std::string_view what) const {
    throw CorruptFileError(concat("the file is truncated or damaged: it has ", file_bytes(),
                                  " bytes, but ", what, " at byte ", offset, " needs ",
                                  size_bytes));
}

TreeNode::TreeNode(Metadata& metadata, Address address, Kind kind, int parent_level) {
    const std::uint64_t head_bytes = 8 + 2 * metadata.address_bytes();
    Fields fields = metadata.signed_at(address, head_bytes, "TREE", "a B-tree node");
    if (fields.read<Kind>() != kind) fields.damaged("is of the wrong kind");
    level = fields.u8();
    children = fields.u16();
    first_key = address + head_bytes;
    if (parent_level != root && (level != parent_level - 1 || children == 0)) {
        fields.damaged("does not fit its parent");
    }
}

}  // namespace hyperslab::hdf5
