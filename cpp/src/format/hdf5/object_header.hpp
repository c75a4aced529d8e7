// Object headers of versions 1 and 2, as lists of messages.
#pragma once

#include <vector>

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

struct Message {
    enum Type : std::uint8_t {
        nothing = 0x00,
        dataspace = 0x01,
        link_info = 0x02,
        datatype = 0x03,
        old_fill_value = 0x04,
        fill_value = 0x05,
        link = 0x06,
        external_files = 0x07,
        layout = 0x08,
        filter_pipeline = 0x0b,
        attribute = 0x0c,
        shared_messages = 0x0f,
        continuation = 0x10,
        symbol_table = 0x11,
        driver_info = 0x14,
        attribute_info = 0x15,
        cache_image = 0x18,
    };

    Type type;
    /// The body only says where the message is.
    bool is_shared;
    /// Of an attribute, where the header tracks that.
    std::uint16_t creation_order;
    std::uint16_t size_bytes;
    /// Of the body, in the file and in the header's copy of it.
    Address address;
    std::size_t place;
};

/// The message that a shared one stands for, in a committed type or in the file's own heap.
Stored shared_message(Metadata& metadata, Fields pointer, Message::Type type);
/// The same for an id in that heap.
Stored message_in_heap(Metadata& metadata, Fields id, Message::Type type);

/// Returns `parse(fields)` for a message, wherever it is stored.
template <class Parse>
auto parse_message(Metadata& metadata, Fields body, Message::Type type, bool is_shared,
                   const Parse& parse) {
    if (!is_shared) return parse(body);
    const Stored stored = shared_message(metadata, body, type);
    return parse(metadata.over(stored, body.what()));
}

class ObjectHeader {
   public:
    /// Throws CorruptFileError, or UnsupportedError for a message that readers must know.
    ObjectHeader(Metadata& metadata, Address address);

    [[nodiscard]] Address address() const { return address_; }
    [[nodiscard]] std::size_t size_bytes() const { return bytes_.size(); }
    [[nodiscard]] bool tracks_attribute_order() const { return (flags_ & 4) != 0; }
    [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }
    /// The first of this type, or null.
    [[nodiscard]] const Message* find(Message::Type type) const {
        const auto found = std::ranges::find(messages_, type, &Message::type);
        return found == messages_.end() ? nullptr : &*found;
    }
    /// Valid as long as the header.
    [[nodiscard]] Fields body(const Metadata& metadata, const Message& message,
                              std::string_view what) const {
        return metadata.over(BytesView(bytes_).subspan(message.place, message.size_bytes),
                             message.address, what);
    }
    template <class Parse>
    auto parse(Metadata& metadata, const Message& message, std::string_view what,
               const Parse& parse) const {
        return parse_message(metadata, body(metadata, message, what), message.type,
                             message.is_shared, parse);
    }

   private:
    /// Lists the messages in the rest of `chunk`, which starts at `address`.
    void add_chunk(Fields chunk, Address address);

    Address address_;
    bool is_early_ = false;
    unsigned flags_ = 0;
    std::vector<Message> messages_;
    Bytes bytes_;
};

}  // namespace hyperslab::hdf5
