#include "format/bp/bp4_entries.hpp"

#include <algorithm>
#include <charconv>

namespace hyperslab::bp {
namespace {

enum Item : std::uint8_t {
    value_item = 0,
    min_item = 1,
    max_item = 2,
    header_offset_item = 3,
    dimensions_item = 4,
    variable_item = 5,
    payload_offset_item = 6,
    subfile_item = 7,
    step_item = 8,
    statistics_mask_item = 9,
    statistics_item = 10,
    operator_item = 11,
    extremes_item = 12,
};

constexpr std::uint64_t local_value_extent = UINT64_MAX - 2;

std::string_view str16(Cursor& cursor) { return cursor.text(cursor.u16()); }

/// `details` is the operator's metadata after the decoded size.
Filter adios1_filter(std::string_view name, Cursor details) {
    const bool known = name == "zlib" || name == "bzip2";
    if (!known) return {nullptr, {}, concat(name, " (ADIOS 1)")};
    // Where compression did not pay, the block is stored as it is.
    if (details.u8() == 0) return {};
    return {filter_kind(name), {}, std::string(name)};
}

Filter old_zfp_filter(Cursor details, bool column_major) {
    const std::uint32_t mode = details.u32();
    const std::string_view text = details.text(256);
    double value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) {
        throw CorruptFileError("the parameter of a zfp block is not a number");
    }
    return {filter_kind("adios_old_zfp"),
            {mode, std::bit_cast<std::uint64_t>(value), column_major},
            "zfp"};
}

/// `details` is the operator's metadata after the two sizes. Only writers before 2.8 have any,
/// which tells their blocks from those that a newer library appended.
Filter adios2_filter(const Header& header, std::string_view name, Cursor details,
                     bool column_major) {
    if (details.remaining() > 0) {
        if (name == "bzip2") return {filter_kind("bzip2"), {}, "bzip2"};
        if (name == "zfp") return old_zfp_filter(details, column_major);
        return {nullptr, {}, std::string(name)};
    }
    if (header.release < std::pair{2, 8} && name == "blosc") {
        return {filter_kind("adios_old_blosc"), {}, "blosc"};
    }
    return operator_filter(header, std::string(name), 8, column_major);
}

}  // namespace

IndexEntry read_entry(Cursor& index, const Header& header) {
    Cursor entry = index.part(index.u32());
    const std::uint32_t member_id = entry.u32();
    const std::string_view group = str16(entry);
    std::string name(str16(entry));
    if (header.version == 4) {
        entry.skip(2);
    } else if (const std::string_view path = str16(entry); !path.empty()) {
        name = concat(path, path.ends_with('/') ? "" : "/", name);
    }
    const std::uint8_t type_code = entry.u8();
    entry.skip(8);  // The number of sets, which BP4 writers get wrong.
    const std::size_t position = index.position() - entry.remaining();
    return {member_id, group, std::move(name), type_code, entry.part(entry.remaining()), position};
}

Cursor read_set(Cursor& sets) {
    sets.skip(1);
    return sets.part(sets.u32());
}

BlockDecoder::BlockDecoder(const Header& header, std::uint8_t type_code, bool column_major)
    : header_(header),
      type_(bp4_type(type_code, header.order)),
      entry_has_extremes_(bp4_has_extremes(type_code)) {
    block_.column_major = column_major;
}

StoredBlock& BlockDecoder::decode(Cursor items) {
    block_.type = type_;
    block_.ndim = 0;
    block_.value = block_.min = block_.max = {};
    block_.has_payload = false;
    block_.subfile = block_.offset = 0;
    block_.filter = nullptr;
    step_number_ = statistics_mask_ = 0;
    has_value_ = false;
    has_extremes_ = entry_has_extremes_;
    while (items.remaining() > 0 && read_item(items)) {
    }
    if (!has_extremes_) block_.min = block_.max = {};
    if (!header_.has_subfiles) block_.subfile = 0;
    if (header_.from_adios1()) drop_time_axis();
    classify();
    return block_;
}

bool BlockDecoder::read_item(Cursor& items) {
    const std::size_t cell_bytes = block_.type.size_bytes;
    switch (const std::uint8_t item = items.u8()) {
        case value_item:
            block_.value = items.take(block_.type == string_type ? items.u16() : cell_bytes);
            has_value_ = true;
            return true;
        case min_item:
            block_.min = items.take(cell_bytes);
            return true;
        case max_item:
            block_.max = items.take(cell_bytes);
            return true;
        case header_offset_item:
            items.skip(8);
            return true;
        case dimensions_item:
            read_dimensions(items);
            return true;
        case payload_offset_item:
            block_.offset = items.u64();
            block_.has_payload = true;
            return true;
        case subfile_item:
            block_.subfile = items.u32();
            return true;
        case step_item:
            step_number_ = items.u32();
            return true;
        case statistics_mask_item:
            statistics_mask_ = items.u32();
            return true;
        case statistics_item:
            if (has_extremes_ && (statistics_mask_ & 3) == 3) {
                block_.min = items.take(cell_bytes);
                block_.max = items.take(cell_bytes);
            }
            return false;
        case operator_item:
            read_operator(items);
            return true;
        case extremes_item:
            read_extremes(items);
            return true;
        default:
            // Skipping the rest could miss an operator, and pass compressed bytes off as cells.
            throw CorruptFileError(
                concat("the index is damaged: a block has the unknown item ", item));
    }
}

void BlockDecoder::read_dimensions(Cursor& items) {
    block_.set_ndim(items.u8());
    items.skip(2);
    for (std::size_t axis = 0; axis < block_.ndim; ++axis) {
        block_.count[axis] = items.u64();
        block_.shape[axis] = items.u64();
        block_.start[axis] = items.u64();
    }
}

void BlockDecoder::read_extremes(Cursor& items) {
    const std::size_t cell_bytes = block_.type.size_bytes;
    const std::size_t sub_blocks = items.u16();
    block_.min = items.take(cell_bytes);
    block_.max = items.take(cell_bytes);
    if (sub_blocks > 1) items.skip(9 + 2 * block_.ndim + 2 * sub_blocks * cell_bytes);
}

void BlockDecoder::read_operator(Cursor& items) {
    const std::string_view name = items.text(items.u8());
    const std::uint8_t decoded_code = items.u8();
    if (header_.from_adios1()) {
        // The entry describes the stored bytes, as an array of one axis, perhaps after time.
        if (block_.ndim == 0 || has_value_) {
            throw CorruptFileError("the index is damaged: a transformed block has no size");
        }
        block_.stored_bytes = std::ranges::max(std::span(block_.count).first(block_.ndim));
        block_.type = bp4_type(decoded_code, header_.order);
        block_.min = block_.max = {};
        has_extremes_ = bp4_has_extremes(decoded_code);
        read_dimensions(items);
        Cursor details = items.part(items.u16());
        details.skip(std::min<std::size_t>(8, details.remaining()));
        filter_ = adios1_filter(name, details);
        if (filter_.name.empty()) return;
    } else {
        const std::size_t ndim = items.u8();
        items.skip(2 + 24 * ndim);
        Cursor details = items.part(items.u16());
        details.skip(8);
        block_.stored_bytes = details.u64();
        filter_ = adios2_filter(header_, name, details, block_.column_major);
    }
    block_.filter = &filter_;
}

/// Time adds a count of 1 as the slowest axis, and a 0 at the end of shape and start.
void BlockDecoder::drop_time_axis() {
    if (block_.ndim < 2) return;
    const std::size_t last = block_.ndim - 1;
    const std::span shape = std::span(block_.shape).first(last);
    if (block_.shape[last] != 0 || std::ranges::max(shape) == 0) return;
    if (block_.count[block_.column_major ? last : 0] != 1) return;
    if (!block_.column_major) std::shift_left(&block_.count[0], &block_.count[last] + 1, 1);
    block_.ndim = last;
}

void BlockDecoder::classify() {
    const std::span shape = std::span(block_.shape).first(block_.ndim);
    if (has_value_) {
        const bool local = block_.ndim == 1 && shape[0] == local_value_extent;
        block_.kind = local ? Kind::local_value : Kind::global_value;
    } else if (std::ranges::find(shape, joined_extent) != shape.end()) {
        block_.kind = Kind::joined_array;
    } else if (!shape.empty() && std::ranges::max(shape) == 0) {
        block_.kind = Kind::local_array;
    } else {
        block_.kind = Kind::global_array;
    }
}

AttributeSet read_attribute_set(Cursor items, std::uint8_t type_code) {
    AttributeSet set;
    std::uint64_t count = 1;
    const auto read_value = [&] {
        AttributeValue value{bp4_type(type_code, items.order()), count != 1, {}, {}};
        if (value.type == string_type) {
            value.is_array = type_code == bp4_string_array_code;
            for (std::uint64_t left = value.is_array ? count : 1; left > 0; --left) {
                value.strings.emplace_back(str16(items));
            }
        } else {
            const BytesView numbers =
                items.take(std::min<std::uint64_t>(count, UINT32_MAX) * value.type.size_bytes);
            value.numbers.assign(numbers.begin(), numbers.end());
            to_native_order(value.numbers, value.type, items.order());
        }
        return value;
    };
    while (items.remaining() > 0) {
        const std::uint8_t item = items.u8();
        if (item == value_item) {
            set.value = read_value();
        } else if (item == dimensions_item) {
            const std::size_t ndim = items.u8();
            items.skip(2);
            Cursor axes = items.part(24 * ndim);
            if (ndim > 0) count = axes.u64();
        } else if (item == variable_item) {
            set.variable = items.u32();
        } else if (item == step_item) {
            set.step_number = items.u32();
        } else if (item == subfile_item) {
            items.skip(4);
        } else if (item == header_offset_item || item == payload_offset_item) {
            items.skip(8);
        } else {
            break;
        }
    }
    return set;
}

}  // namespace hyperslab::bp
