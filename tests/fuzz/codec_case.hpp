// A stored block with its codec and layout, as the codecs' fuzz targets and tests read it.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <optional>

#include "codec/codec.hpp"
#include "codec/sections.hpp"
#include "system/cursor.hpp"

namespace codec_case {

using namespace hyperslab;

/// The kept inputs number the filters so. Add new ones at the end.
inline constexpr std::string_view filter_keys[] = {"",
                                                   "zlib",
                                                   "zip_deflated",
                                                   "bzip2",
                                                   "adios_operator",
                                                   "adios_old_blosc",
                                                   "adios_old_zfp",
                                                   "shuffle",
                                                   "fletcher32",
                                                   "lzf",
                                                   "zstd",
                                                   "lz4",
                                                   "blosc",
                                                   "blosc2",
                                                   "bitshuffle",
                                                   "zfp",
                                                   "zip_stored"};

/// Bytes that end at an inaccessible page. The codec libraries come compiled, so no sanitizer
/// would see them run past a buffer.
class Fenced {
   public:
    static constexpr std::size_t capacity = std::size_t{1} << 20;

    Fenced()
        : start_(static_cast<std::byte*>(mmap(nullptr, 2 * capacity, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        if (mprotect(start_ + capacity, capacity, PROT_NONE) != 0) std::abort();
    }
    [[nodiscard]] MutableBytesView last(std::size_t size) const {
        return {start_ + capacity - size, size};
    }

   private:
    std::byte* start_;
};

struct Case {
    Codec codec;
    DataType type;
    Extents count;
    std::size_t decoded_bytes = 0;
    Bytes stored;

    /// Bytes: the number of filters; for each its place in `filter_keys`, the number of its
    /// parameters and those as u64; the type's kind and size; the ndim and each count. The stored
    /// block is the rest.
    explicit Case(BytesView input) {
        Cursor cursor(input, "the case");
        codec.resize(cursor.u8() % 4);
        for (Filter& filter : codec) {
            const std::size_t number = cursor.u8();
            if (number > 0 && number < std::size(filter_keys))
                filter.kind = filter_kind(filter_keys[number]);
            filter.parameters.resize(cursor.u8() % 12);
            for (std::uint64_t& parameter : filter.parameters) parameter = cursor.u64();
        }
        type.kind = static_cast<DataType::Kind>(cursor.u8());
        decoded_bytes = type.size_bytes = cursor.u8();
        count.resize(cursor.u8() % 6);
        for (Index& extent : count) decoded_bytes *= extent = cursor.u8();
        const BytesView rest = cursor.take(cursor.remaining());
        stored.assign(rest.begin(), rest.end());
    }

    /// The cells, or nothing if the block is refused. Aborts if a byte is left unset, or if
    /// `check_decoded_size` refuses a block that decodes.
    [[nodiscard]] std::optional<Bytes> decode_and_check() const {
        static const Fenced in_memory;
        static const Fenced out_memory;
        const MutableBytesView in = in_memory.last(stored.size());
        const MutableBytesView out = out_memory.last(decoded_bytes);
        std::ranges::copy(stored, in.begin());
        bool plausible = true;
        try {
            check_decoded_size(codec, in.first(std::min(in.size(), codec_head_bytes)), in.size(),
                               out.size());
        } catch (const CorruptFileError&) {
            plausible = false;
        }
        codec_name(codec, in);
        try {
            std::memset(out.data(), 0x00, out.size());
            decode(codec, {type, count}, in, out);
        } catch (const Error&) {
            return std::nullopt;
        }
        const Bytes cells(out.begin(), out.end());
        std::memset(out.data(), 0xFF, out.size());
        decode(codec, {type, count}, in, out);
        if (!cells.empty() &&
            (!plausible || std::memcmp(cells.data(), out.data(), out.size()) != 0)) {
            std::abort();
        }
        return cells;
    }

    /// The cells, or nothing if the block has no sections or is refused. Aborts if they lead out of
    /// the stored bytes, or leave a byte unset.
    [[nodiscard]] std::optional<Bytes> decode_by_sections(std::size_t wanted_bytes) const {
        const ReadStored read = [&](std::uint64_t offset, MutableBytesView out) {
            if (offset > stored.size() || out.size() > stored.size() - offset) std::abort();
            std::copy_n(stored.data() + offset, out.size(), out.data());
        };
        static const Fenced out_memory;
        Bytes cells;
        try {
            const auto sections =
                Sections::find(codec, stored.size(), decoded_bytes, wanted_bytes, read);
            if (!sections) return std::nullopt;
            for (std::size_t section = 0; section < sections->count(); ++section) {
                const MutableBytesView out = out_memory.last(sections->size_bytes(section));
                std::ranges::fill(out, std::byte{0x00});
                sections->decode(section, read, out);
                cells.insert(cells.end(), out.begin(), out.end());
                std::ranges::fill(out, std::byte{0xFF});
                sections->decode(section, read, out);
                if (!std::ranges::equal(out, BytesView(cells).last(out.size()))) std::abort();
            }
        } catch (const Error&) {
            return std::nullopt;
        }
        if (cells.size() != decoded_bytes) std::abort();
        return cells;
    }
};

/// The body of a fuzz target for the filters with these keys.
inline int fuzz(const std::uint8_t* data, std::size_t size,
                std::initializer_list<std::string_view> wanted) {
    std::optional<Case> block;
    try {
        block.emplace(std::as_bytes(std::span(data, size)));
    } catch (const CorruptFileError&) {
        return -1;
    }
    const auto is_wanted = [&](const Filter& filter) {
        return std::ranges::any_of(wanted, [&](std::string_view key) { return filter.is(key); });
    };
    if (!std::ranges::all_of(block->codec, is_wanted) ||
        std::max(block->decoded_bytes, size) > Fenced::capacity / 8) {
        return -1;
    }
    static_cast<void>(block->decode_and_check());
    static_cast<void>(block->decode_by_sections(200));
    return 0;
}

}  // namespace codec_case
