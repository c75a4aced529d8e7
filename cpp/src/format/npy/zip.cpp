#include "format/npy/zip.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>

#include "system/cursor.hpp"

namespace hyperslab::npy {
namespace {

constexpr std::uint16_t stored_method = 0;
constexpr std::uint16_t deflated_method = 8;
constexpr std::uint16_t encrypted_flag = 1;
constexpr std::uint16_t utf8_flag = 0x800;
constexpr std::size_t end_record_bytes = 22;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::size_t zip64_record_bytes = 56;
constexpr std::string_view directory_name = "the archive's directory";

[[noreturn]] void fail_archive(std::string_view cause) {
    throw CorruptFileError(concat("the archive is truncated or damaged: ", cause));
}

Bytes read_stretch(const Source& archive, std::uint64_t offset, std::uint64_t size_bytes) {
    archive.require(offset, size_bytes);
    Bytes bytes(size_bytes);
    archive.read(offset, bytes);
    return bytes;
}

/// The directory's bytes, which the end record and then a comment of up to 64 KiB follow.
Bytes find_directory(const Source& archive, std::string& comment) {
    const std::uint64_t tail_bytes = std::min<std::uint64_t>(
        archive.size_bytes(), zip64_locator_bytes + end_record_bytes + UINT16_MAX);
    const std::uint64_t tail_offset = archive.size_bytes() - tail_bytes;
    const Bytes tail = read_stretch(archive, tail_offset, tail_bytes);
    Cursor cursor(tail, directory_name);
    const std::string_view text = cursor.text(tail.size());
    const std::size_t at = tail.size() < end_record_bytes
                               ? std::string_view::npos
                               : text.rfind("PK\5\6", tail.size() - end_record_bytes);
    if (at == std::string_view::npos) fail_archive("it has no directory at its end");
    cursor.seek(at + end_record_bytes - 2);
    comment = text.substr(at + end_record_bytes, cursor.u16());
    cursor.seek(at + 12);
    std::uint64_t size_bytes = cursor.u32();
    std::uint64_t offset = cursor.u32();
    std::uint64_t end = tail_offset + at;
    if (at >= zip64_locator_bytes && text.substr(at - zip64_locator_bytes).starts_with("PK\6\7")) {
        cursor.seek(at - zip64_locator_bytes + 8);
        end = cursor.u64();
        const Bytes record = read_stretch(archive, end, zip64_record_bytes);
        cursor = Cursor(record, directory_name);
        cursor.seek(40);
        size_bytes = cursor.u64();
        offset = cursor.u64();
    }
    if (offset > end || size_bytes != end - offset)
        fail_archive("its directory is not in its place");
    return read_stretch(archive, offset, size_bytes);
}

/// Names without the flag for UTF-8 are in the code page of the first PC.
std::string from_code_page_437(std::string name) {
    if (std::ranges::none_of(name, [](char letter) { return (letter & 0x80) != 0; })) return name;
    iconv_t converter = iconv_open("UTF-8", "CP437");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
        throw UnsupportedError("a name is in code page 437, which this system's iconv lacks");
    }
    std::string utf8(3 * name.size(), '\0');
    char* in = name.data();
    char* out = utf8.data();
    std::size_t in_left = name.size();
    std::size_t out_left = utf8.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    utf8.resize(utf8.size() - out_left);
    return utf8;
}

ZipMember parse_member(Cursor& cursor) {
    if (cursor.text(4) != "PK\1\2") fail_archive("an entry of its directory has no signature");
    cursor.skip(4);  // versions
    ZipMember member;
    member.flags = cursor.u16();
    member.method = cursor.u16();
    cursor.skip(4);  // the time
    member.crc = cursor.u32();
    member.stored_bytes = cursor.u32();
    member.file_bytes = cursor.u32();
    const std::size_t name_bytes = cursor.u16();
    const std::size_t extra_bytes = cursor.u16();
    const std::size_t comment_bytes = cursor.u16();
    cursor.skip(8);  // the disk, and file attributes
    member.header_offset = cursor.u32();
    member.name = cursor.text(name_bytes);
    if ((member.flags & utf8_flag) == 0) member.name = from_code_page_437(std::move(member.name));
    for (Cursor extras = cursor.part(extra_bytes); extras.remaining() >= 4;) {
        const bool is_zip64 = extras.u16() == 1;
        Cursor extra = extras.part(extras.u16());
        for (std::uint64_t* number :
             {&member.file_bytes, &member.stored_bytes, &member.header_offset}) {
            if (is_zip64 && *number == UINT32_MAX) *number = extra.u64();
        }
    }
    cursor.skip(comment_bytes);
    return member;
}

}  // namespace

std::vector<ZipMember> read_zip_directory(const Source& archive, std::string& comment) {
    const Bytes directory = find_directory(archive, comment);
    const std::uint64_t size_bytes = archive.size_bytes();
    std::vector<ZipMember> members;
    for (Cursor cursor(directory, directory_name); cursor.remaining() > 0;) {
        ZipMember member = parse_member(cursor);
        if (member.name.ends_with('/')) continue;
        if (member.stored_bytes > size_bytes ||
            member.header_offset > size_bytes - member.stored_bytes) {
            fail_archive(concat(member.name, " lies outside it"));
        }
        members.push_back(std::move(member));
    }
    return members;
}

Location locate(const Source& archive, const ZipMember& member) {
    if ((member.flags & encrypted_flag) != 0) {
        throw UnsupportedError("encrypted zip members are not supported");
    }
    const bool deflated = member.method == deflated_method;
    if (!deflated && member.method != stored_method) {
        throw UnsupportedError(concat("zip compression method ", member.method,
                                      " is not supported, only stored and deflated"));
    }
    if (!deflated && member.stored_bytes != member.file_bytes) {
        fail_archive("its directory gives two sizes");
    }
    std::array<std::byte, 30> header{};
    archive.read(member.header_offset, header);
    Cursor cursor(header, "the zip member's header");
    if (cursor.text(4) != "PK\3\4") throw CorruptFileError("the zip member's header is damaged");
    cursor.seek(26);
    const std::uint64_t name_bytes = cursor.u16();
    const std::uint64_t extra_bytes = cursor.u16();
    Location location{member.header_offset + header.size() + name_bytes + extra_bytes,
                      member.stored_bytes,
                      member.file_bytes,
                      {},
                      {}};
    (deflated ? location.deflated_crc : location.stored_crc) = member.crc;
    return location;
}

}  // namespace hyperslab::npy
