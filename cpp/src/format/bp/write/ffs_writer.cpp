#include "format/bp/write/ffs_writer.hpp"

#include "comm/messages.hpp"
#include "format/bp/ffs.hpp"
#include "system/printer.hpp"

namespace hyperslab::bp::ffs {
namespace {

constexpr std::size_t pointer_bytes = 8;
constexpr std::size_t descriptor_head_bytes = 8;
constexpr std::size_t structure_head_bytes = 28;
constexpr std::size_t field_entry_bytes = 16;
constexpr std::size_t record_id_bytes = 12;
constexpr std::size_t body_offset = 24;
constexpr std::uint8_t ffs_version = 2;
constexpr bool is_big_endian = std::endian::native == std::endian::big;

std::size_t padded(std::size_t size_bytes, std::size_t unit = 8) {
    return (size_bytes + unit - 1) / unit * unit;
}

void big_endian_u16(Printer& out, std::size_t number) {
    Printer(out.skip(2), std::endian::big).u16(number);
}

}  // namespace

std::size_t StructureSpec::place(Member member, std::size_t room_bytes, std::size_t alignment) {
    member.offset = padded(end_, alignment);
    end_ = member.offset + room_bytes;
    alignment_ = std::max(alignment_, alignment);
    return members_.emplace_back(std::move(member)).offset;
}

std::size_t StructureSpec::add(std::string name, std::string type, std::size_t size_bytes) {
    const std::size_t room_bytes = type.ends_with(']') ? pointer_bytes : size_bytes;
    return place({std::move(name), std::move(type), size_bytes, 0}, room_bytes, room_bytes);
}

std::size_t StructureSpec::add(std::string name, const StructureSpec& type) {
    return place({std::move(name), type.name_, type.size_bytes(), 0}, type.size_bytes(),
                 type.alignment_);
}

std::size_t StructureSpec::size_bytes() const { return padded(end_, alignment_); }

void StructureSpec::describe(Bytes& descriptor) const {
    const std::size_t table_end = structure_head_bytes + field_entry_bytes * members_.size();
    std::size_t length = table_end + name_.size() + 1;
    for (const Member& member : members_) length += member.name.size() + member.type.size() + 2;
    length = padded(length, 4);

    Printer out(grow(descriptor, length));
    Printer texts(out.rest());
    texts.skip(table_end);
    const auto put_string = [&](const std::string& text) {
        out.u32(texts.position());
        texts.text(text);
        texts.u8(0);
    };
    big_endian_u16(out, length);
    out.u8(ffs_version);
    out.u8(is_big_endian ? 1 : 0);
    put_string(name_);
    out.u32(members_.size());
    out.u32(size_bytes());
    out.u8(pointer_bytes);
    out.u8(structure_head_bytes);
    out.u16(is_big_endian ? 1 : 2);  // IEEE 754, in that byte order
    out.skip(3);                     // no options, and row-major arrays
    out.u8(alignment_);
    big_endian_u16(out, length >> 16);
    out.skip(2);
    for (const Member& member : members_) {
        put_string(member.name);
        put_string(member.type);
        out.u32(member.size_bytes);
        out.u32(member.offset);
    }
}

DescriptorEntry describe(const StructureSpec& top, std::span<const StructureSpec> others) {
    Bytes descriptor(descriptor_head_bytes);
    top.describe(descriptor);
    for (const StructureSpec& other : others) other.describe(descriptor);
    const std::size_t length = padded(descriptor.size());
    // The id has 24 bits for a quarter of the length.
    if (length >> 26 != 0) throw UnsupportedError("one rank has too many variables in one step");
    descriptor.resize(length);
    Printer head(descriptor);
    big_endian_u16(head, length);
    head.u8(is_big_endian ? 1 : 0);
    head.u8(ffs_version);
    head.u8(others.size());
    head.u8(0);  // not recursive
    big_endian_u16(head, length >> 16);

    std::string id(record_id_bytes, '\0');
    Printer id_fields(std::as_writable_bytes(std::span(id)), std::endian::big);
    id_fields.u8(ffs_version);
    id_fields.u8(length >> 18);
    id_fields.u16(length >> 2);
    id_fields.u64(std::hash<std::string_view>()(Cursor(descriptor, "").text(length)));

    Bytes bytes(16 + id.size() + length);
    Printer entry(bytes);
    entry.u64(id.size());
    entry.u64(length);
    entry.text(id);
    entry.bytes(descriptor);
    return {std::move(id), std::move(bytes)};
}

EntryList list_entries(BytesView file) {
    EntryList list;
    Cursor cursor(file, "mmd.0", std::endian::native);
    while (const auto entry = read_entry(cursor)) {
        list.ids.emplace_back(entry->first);
        list.end = cursor.position();
    }
    return list;
}

RecordBuilder::RecordBuilder(const std::string& id, const StructureSpec& top)
    : record_(body_offset + padded(top.size_bytes())) {
    Printer(record_).text(id);
}

void RecordBuilder::set_bytes(std::size_t place, BytesView bytes) {
    std::ranges::copy(bytes, record_.data() + body_offset + place);
}

std::size_t RecordBuilder::point_to_room(std::size_t place, std::size_t size_bytes) {
    const std::size_t room = record_.size() - body_offset;
    if (size_bytes > 0) set_number(place, room);
    grow(record_, padded(size_bytes));
    return room;
}

Bytes RecordBuilder::finish() && {
    Printer(MutableBytesView(record_).subspan(record_id_bytes)).u64(record_.size() - body_offset);
    return std::move(record_);
}

}  // namespace hyperslab::bp::ffs
