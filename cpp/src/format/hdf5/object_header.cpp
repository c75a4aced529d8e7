#include "format/hdf5/object_header.hpp"

#include "format/hdf5/fractal_heap.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view object_header = "an object header";

}  // namespace

ObjectHeader::ObjectHeader(Metadata& metadata, Address address) : address_(address) {
    Fields start = metadata.at(address, 6, object_header);
    is_early_ = Cursor(start).u8() == 1;
    messages_.reserve(8);
    if (is_early_) {
        constexpr std::uint64_t prefix_bytes = 16;
        const std::uint64_t size_bytes = metadata.at(address + 8, 4, object_header).u32();
        Fields chunk = metadata.at(address, prefix_bytes + size_bytes, object_header);
        chunk.skip(prefix_bytes);
        add_chunk(chunk, address);
    } else {
        if (start.text(4) != "OHDR") start.damaged("has no signature");
        start.version(2, 2);
        flags_ = start.u8();
        // Four times, and the limits of compact attributes.
        const std::uint64_t skipped =
            6 + ((flags_ & 32) != 0 ? 16 : 0) + ((flags_ & 16) != 0 ? 4 : 0);
        const std::size_t width = 1U << (flags_ & 3);
        const auto size_bytes = metadata.at(address + skipped, width, object_header).number(width);
        metadata.require(address, size_bytes, object_header);
        Fields chunk =
            metadata.checked_at(address, skipped + width + size_bytes, "OHDR", object_header);
        chunk.seek(skipped + width);
        add_chunk(chunk, address);
    }

    Allowance allowance(metadata);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile
    for (std::size_t i = 0; i < messages_.size(); ++i) {
        if (messages_[i].type != Message::continuation) continue;
        Fields fields = body(metadata, messages_[i], object_header);
        const Address next = fields.address();
        const std::uint64_t size_bytes = fields.length();
        allowance.spend(next, size_bytes, object_header);
        add_chunk(is_early_ ? metadata.at(next, size_bytes, object_header)
                            : metadata.checked_at(next, size_bytes - checksum_bytes, "OCHK",
                                                  object_header),
                  next);
    }
}

void ObjectHeader::add_chunk(Fields chunk, Address address) {
    constexpr unsigned shared = 0x02;
    constexpr unsigned must_be_known = 0x80;
    const std::size_t head_bytes = is_early_ ? 8 : tracks_attribute_order() ? 6 : 4;
    bytes_.reserve(bytes_.empty() ? std::min<std::size_t>(chunk.remaining(), 1024) : 0);
    while (chunk.remaining() >= head_bytes) {
        const unsigned type = is_early_ ? chunk.u16() : chunk.u8();
        const std::uint16_t size_bytes = chunk.u16();
        const unsigned flags = chunk.u8();
        if (is_early_) chunk.skip(3);
        const std::uint16_t order = tracks_attribute_order() ? chunk.u16() : 0;
        const Address body_address = address + chunk.position();
        const BytesView body = chunk.take(size_bytes);
        if (type > Message::cache_image && (flags & must_be_known) != 0) {
            throw UnsupportedError(concat("an object has a message of the unknown type ", type));
        }
        if (type == Message::nothing || type > Message::cache_image) continue;
        messages_.push_back({static_cast<Message::Type>(type), (flags & shared) != 0, order,
                             size_bytes, body_address, bytes_.size()});
        bytes_.insert(bytes_.end(), body.begin(), body.end());
    }
}

Stored shared_message(Metadata& metadata, Fields pointer, Message::Type type) {
    constexpr unsigned in_heap = 1;
    const unsigned version = pointer.version(1, 3);
    if (pointer.u8() == in_heap && version == 3) return message_in_heap(metadata, pointer, type);
    if (version == 1) pointer.skip(6 + metadata.length_bytes());
    const ObjectHeader header(metadata, pointer.address());
    const Message* message = header.find(type);
    if (message == nullptr || message->is_shared) {
        metadata.damaged(header.address(), object_header, "lacks a message that it shares");
    }
    return metadata.copy(message->address, message->size_bytes, object_header);
}

Stored message_in_heap(Metadata& metadata, Fields id, Message::Type type) {
    constexpr std::string_view what = "the table of shared messages";
    const BytesView id_view = id.take(8);
    const Bytes own_id(id_view.begin(), id_view.end());
    if (metadata.superblock().extension == no_address) id.damaged("is shared, but nothing is");
    const ObjectHeader extension(metadata, metadata.superblock().extension);
    const Message* message = extension.find(Message::shared_messages);
    if (message == nullptr) id.damaged("is shared, but nothing is");

    Fields place = extension.body(metadata, *message, what);
    place.version(0, 0);
    const Address address = place.address();
    const std::uint64_t index_bytes = 14 + 2 * metadata.address_bytes();
    Fields table = metadata.checked_at(address, 4 + place.u8() * index_bytes, "SMTB", what);
    const unsigned wanted = 1U << (type == Message::old_fill_value ? Message::fill_value : type);
    while (table.remaining() > 0) {
        Fields index = table.part(index_bytes, what);
        index.skip(2);
        if ((index.u16() & wanted) == 0) continue;
        index.seek(index_bytes - metadata.address_bytes());
        return FractalHeap(metadata, index.address()).object(metadata.over(own_id, address, what));
    }
    table.damaged("has none of a message's type");
}

}  // namespace hyperslab::hdf5
