#include "format/hdf5/object_header.hpp"

#include <array>
#include <bit>
#include <set>

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view what = "an object header";

enum MessageType : std::uint8_t {
    nothing = 0x00,
    dataspace = 0x01,
    datatype = 0x03,
    old_fill_value = 0x04,
    fill_value = 0x05,
    layout = 0x08,
    filter_pipeline = 0x0b,
    attribute = 0x0c,
    comment = 0x0d,
    old_modification_time = 0x0e,
    continuation = 0x10,
    symbol_table = 0x11,
    modification_time = 0x12,
};

struct Stretch {
    Address address = no_address;
    std::uint64_t size_bytes = 0;
    explicit operator bool() const { return address != no_address; }
};

/// Where the last message of each type is.
using Messages = std::array<Stretch, modification_time + 1>;

/// False if there is a message that the walker does not know, or one that is stored elsewhere.
bool locate_messages(Metadata& metadata, Address address, Stretch part, Messages& messages) {
    constexpr std::uint64_t head_bytes = 8;
    constexpr unsigned shared = 2;
    std::vector<Stretch> waiting;
    std::set<Address> continued;
    for (std::uint64_t count = 0;; ++count) {
        while (part.size_bytes < head_bytes) {
            if (waiting.empty()) return true;
            part = waiting.back();
            waiting.pop_back();
        }
        if (count == max_header_messages) metadata.damaged(address, what, "has no end");
        Cursor head = metadata.at(part.address, head_bytes, what);
        const unsigned type = head.u16();
        const Stretch body{part.address + head_bytes, head.u16()};
        const unsigned flags = head.u8();
        if (head_bytes + body.size_bytes > part.size_bytes) {
            metadata.damaged(address, what, "has a message that is longer than itself");
        }
        part = {body.address + body.size_bytes, part.size_bytes - head_bytes - body.size_bytes};

        switch (type) {
            case continuation: {
                Cursor cursor = metadata.at(body.address, body.size_bytes, what);
                waiting.push_back({cursor.u64(), cursor.u64()});
                if (!continued.insert(waiting.back().address).second) {
                    metadata.damaged(address, what, "continues in a circle");
                }
                break;
            }
            case dataspace:
            case datatype:
            case old_fill_value:
            case fill_value:
            case layout:
            case filter_pipeline:
            case symbol_table:
                if ((flags & shared) != 0 || messages[type]) return false;
                [[fallthrough]];
            case attribute:
                messages[type] = body;
                break;
            case nothing:
            case comment:
            case old_modification_time:
            case modification_time:
                break;
            default:
                return false;
        }
    }
}

// Each parser below returns false for what it leaves to h5py.

bool parse_dataspace(Cursor cursor, Extents& shape) {
    const unsigned version = cursor.u8();
    const unsigned ndim = cursor.u8();
    const bool has_limits = (cursor.u8() & 1) != 0;
    if (version != 1 || ndim > max_ndim) return false;
    cursor.skip(5);
    shape.resize(ndim);
    for (Index& extent : shape) {
        extent = cursor.read<Index>();
        if (extent < 0 || extent > max_extent) return false;
    }
    return !has_limits || std::ranges::all_of(shape, [&cursor](Index extent) {
        return static_cast<std::uint64_t>(extent) <= cursor.u64();
    });
}

bool is_ieee(Cursor& cursor, unsigned bits) {
    const unsigned exponent_bits = bits == 16 ? 5 : bits == 32 ? 8 : 11;
    const unsigned mantissa_bits = bits - 1 - exponent_bits;
    return cursor.u8() == mantissa_bits && cursor.u8() == exponent_bits && cursor.u8() == 0 &&
           cursor.u8() == mantissa_bits && cursor.u32() == (1U << (exponent_bits - 1)) - 1;
}

bool parse_number_type(Cursor cursor, DataType& type) {
    constexpr unsigned version_1_integer = 0x10;
    constexpr unsigned version_1_float = 0x11;
    constexpr unsigned big_endian = 0x01;
    constexpr unsigned is_signed = 0x08;
    constexpr unsigned implied_leading_bit = 0x20;

    const unsigned kind = cursor.u8();
    if (kind != version_1_integer && kind != version_1_float) return false;
    const unsigned flags = cursor.u8();
    const unsigned sign_position = cursor.u16();
    const std::uint32_t size_bytes = cursor.u32();
    if (size_bytes > 8 || !std::has_single_bit(size_bytes)) return false;
    const unsigned bits = 8 * size_bytes;
    if (cursor.u16() != 0 || cursor.u16() != bits) return false;

    const std::endian order = (flags & big_endian) != 0 ? std::endian::big : std::endian::little;
    type.size_bytes = size_bytes;
    type.swapped = size_bytes > 1 && order != std::endian::native;
    if (kind == version_1_integer) {
        type.kind = (flags & is_signed) != 0 ? DataType::Kind::signed_integer
                                             : DataType::Kind::unsigned_integer;
        return (flags & ~(big_endian | is_signed)) == 0;
    }
    type.kind = DataType::Kind::real;
    return size_bytes > 1 && (flags & ~big_endian) == implied_leading_bit &&
           sign_position == bits - 1 && is_ieee(cursor, bits);
}

bool parse_datatype(Cursor cursor, DatasetHeader& dataset) {
    if (parse_number_type(cursor, dataset.type)) return true;
    const BytesView message = Cursor(cursor).take(cursor.remaining());
    dataset.unparsed_type.assign(message.begin(), message.end());
    cursor.skip(4);
    dataset.type = {DataType::Kind::opaque, cursor.u32()};
    return dataset.type.size_bytes > 0;
}

bool parse_old_fill_value(Cursor cursor, DatasetHeader& dataset) {
    const std::uint32_t size_bytes = cursor.u32();
    if (size_bytes != dataset.type.size_bytes) return size_bytes == 0;
    const BytesView value = cursor.take(size_bytes);
    dataset.fill_value.assign(value.begin(), value.end());
    return true;
}

bool parse_fill_value(Cursor cursor, DatasetHeader& dataset) {
    const unsigned version = cursor.u8();
    if (version != 1 && version != 2) return false;
    cursor.skip(2);  // when space is allocated, and when it is filled
    const bool defined = cursor.u8() != 0;
    return !defined || parse_old_fill_value(cursor, dataset);
}

bool parse_filters(Cursor cursor, Codec& filters) {
    constexpr unsigned max_filters = 32;
    const unsigned version = cursor.u8();
    const unsigned count = cursor.u8();
    if (version != 1 || count > max_filters) return false;
    cursor.skip(6);
    for (unsigned i = 0; i < count; ++i) {
        const unsigned number = cursor.u16();
        const unsigned name_bytes = cursor.u16();
        cursor.skip(2);  // flags
        const unsigned value_count = cursor.u16();
        const std::string_view name = cursor.text(name_bytes);
        Cursor stored = cursor.part(4 * (value_count + value_count % 2));
        std::vector<std::uint64_t> values(value_count);
        for (std::uint64_t& value : values) value = stored.u32();
        filters.push_back(
            hdf5_filter(number, std::move(values), std::string(name.substr(0, name.find('\0')))));
    }
    return true;
}

bool holds_exactly(const DatasetHeader& dataset, std::uint64_t stored_bytes) {
    std::uint64_t size_bytes = dataset.type.size_bytes;
    for (const Index extent : dataset.shape) {
        if (__builtin_mul_overflow(size_bytes, extent, &size_bytes)) return false;
    }
    return size_bytes == stored_bytes;
}

bool parse_layout(Cursor cursor, Address address, DatasetHeader& dataset) {
    enum : std::uint8_t { compact, contiguous, chunked };
    if (cursor.u8() != 3) return false;
    switch (cursor.u8()) {
        case compact: {
            const std::uint64_t stored_bytes = cursor.u16();
            dataset.data = address + cursor.position();
            cursor.skip(stored_bytes);
            return dataset.filters.empty() && holds_exactly(dataset, stored_bytes);
        }
        case contiguous:
            dataset.data = cursor.u64();
            return dataset.filters.empty() && holds_exactly(dataset, cursor.u64());
        case chunked:
            // The cell's size counts as one more axis.
            if (dataset.shape.empty() || cursor.u8() != dataset.shape.size() + 1) return false;
            dataset.data = cursor.u64();
            dataset.chunk_shape.resize(dataset.shape.size());
            for (Index& extent : dataset.chunk_shape) {
                extent = cursor.u32();
                if (extent == 0) return false;
            }
            return cursor.u32() == dataset.type.size_bytes;
        default:
            return false;
    }
}

bool parse_dataset(Metadata& metadata, const Messages& messages, DatasetHeader& dataset) {
    const auto body = [&](MessageType type) {
        return metadata.at(messages[type].address, messages[type].size_bytes, what);
    };
    const auto parse_any_fill_value = [&] {
        if (messages[fill_value]) return parse_fill_value(body(fill_value), dataset);
        return !messages[old_fill_value] || parse_old_fill_value(body(old_fill_value), dataset);
    };
    return messages[dataspace] && messages[datatype] && messages[layout] &&
           parse_dataspace(body(dataspace), dataset.shape) &&
           parse_datatype(body(datatype), dataset) && parse_any_fill_value() &&
           (!messages[filter_pipeline] || parse_filters(body(filter_pipeline), dataset.filters)) &&
           parse_layout(body(layout), messages[layout].address, dataset);
}

}  // namespace

Object read_object(Metadata& metadata, Address address) {
    constexpr std::uint64_t prefix_bytes = 16;
    Object object;
    object.address = address;
    if (address == no_address) return object;
    Cursor prefix = metadata.at(address, prefix_bytes, what);
    if (prefix.u8() != 1) return object;
    prefix.skip(7);  // the counts of messages and of links
    Messages messages;
    if (!locate_messages(metadata, address, {address + prefix_bytes, prefix.u32()}, messages)) {
        return object;
    }

    object.has_attributes = static_cast<bool>(messages[attribute]);
    if (const Stretch message = messages[symbol_table]) {
        Cursor cursor = metadata.at(message.address, message.size_bytes, what);
        const Address tree = cursor.u64();
        const Address heap = cursor.u64();
        object.group.emplace(metadata, tree, heap);
    } else if (!parse_dataset(metadata, messages, object.dataset.emplace())) {
        object.dataset.reset();
    }
    return object;
}

}  // namespace hyperslab::hdf5
