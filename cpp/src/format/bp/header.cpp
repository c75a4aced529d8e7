#include "format/bp/header.hpp"

#include "system/cursor.hpp"

namespace hyperslab::bp {
namespace {

std::endian byte_order(std::uint8_t flag) {
    return flag == 0 ? std::endian::little : std::endian::big;
}

/// ADIOS2 adds the digit zero to each number of its version; ADIOS 1 does not.
std::pair<int, int> read_release(Cursor& cursor) {
    const int major = cursor.u8();
    const int minor = cursor.u8();
    return major >= '0' ? std::pair{major - '0', minor - '0'} : std::pair{major, minor};
}

}  // namespace

Header parse_index_header(BytesView index) {
    Cursor cursor = Cursor(index, "md.idx").part(index_header_bytes);
    Header header;
    cursor.seek(32);
    header.release = read_release(cursor);
    cursor.seek(36);
    const std::uint8_t order = cursor.u8();
    header.order = byte_order(order);
    header.version = cursor.u8();
    if (order > 1 || header.version < 4) {
        throw CorruptFileError("md.idx does not start with the header of a BP4 or BP5 index");
    }
    if (header.version > 5) {
        throw UnsupportedError(concat("md.idx is of BP version ", header.version,
                                      "; versions 3, 4 and 5 can be read"));
    }
    if (header.version == 5) {
        if (const int minor = cursor.u8(); minor != 2) {
            throw UnsupportedError(
                concat("md.idx is of BP version 5.", minor, "; only 5.2 can be read"));
        }
        cursor.seek(40);
        header.column_major = cursor.u8() == 'y';
        header.flattened = cursor.u8() != 0;
    }
    cursor.seek(active_flag_offset(header.version));
    header.writer_active = cursor.u8() != 0;
    return header;
}

Footer parse_footer(BytesView tail, std::uint64_t file_bytes) {
    const auto no_footer = [] {
        return CorruptFileError(
            "the file does not end with a BP3 footer: it is truncated, or is being written");
    };
    if (tail.size() < footer_bytes || file_bytes < tail.size()) throw no_footer();
    tail = tail.last(footer_bytes);

    Footer footer;
    Header& header = footer.header;
    header.order = byte_order(std::to_integer<std::uint8_t>(tail[52]));
    Cursor cursor(tail, "the BP3 footer", header.order);
    const bool tagged = cursor.text(24).starts_with("ADIOS-BP v");
    if (tagged) header.release = read_release(cursor);
    cursor.seek(28);
    footer.offsets = {cursor.u64(), cursor.u64(), cursor.u64(), file_bytes - 28};
    cursor.seek(54);
    header.has_subfiles = (cursor.u8() & 1) != 0;
    header.version = cursor.u8();
    if (!footer.offsets.in_order() || footer.offsets.groups == footer.offsets.variables) {
        throw no_footer();
    }
    if (header.version == 1 || header.version == 2) {
        throw UnsupportedError(
            concat("BP format version ", header.version,
                   " (early ADIOS 1) is too old; versions 3, 4 and 5 can be read"));
    }
    if (header.version != 3) throw no_footer();
    return footer;
}

std::size_t active_flag_offset(int version) { return version == 4 ? 38 : 39; }

Filter operator_filter(const Header& header, std::string name, std::size_t word_bytes,
                       bool column_major) {
    const bool three_zfp_axes = header.release.first == 2 && header.release.second < 11;
    static const FilterKind* const kind = filter_kind("adios_operator");
    return {kind,
            {header.order == std::endian::big, word_bytes, three_zfp_axes ? 3U : 4U, column_major},
            std::move(name)};
}

}  // namespace hyperslab::bp
