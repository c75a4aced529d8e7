#include "codec/adios.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "codec/blosc.hpp"
#include "codec/bzip2.hpp"
#include "codec/zfp.hpp"
#include "system/cursor.hpp"

namespace hyperslab::codec {
namespace {

constexpr std::string_view header_name = "the operator's header";

using namespace adios;
enum Parameter : std::size_t { big_endian, size_width, zfp_axes };
enum OldZfpParameter : std::size_t { zfp_mode, zfp_value, column_major };

std::string operator_name(unsigned number) {
    static constexpr std::pair<unsigned, std::string_view> names[] = {
        {blosc, "blosc"}, {bzip2, "bzip2"}, {2, "libpressio"}, {3, "mgard"},     {4, "png"},
        {5, "sirius"},    {6, "sz"},        {zfp, "zfp"},      {8, "mgardplus"}, {9, "bigwhoop"},
        {10, "mgard"},    {11, "sz3"},      {41, "mdr"},       {42, "prodm"},    {45, "caesar"},
        {53, "plugin"},   {null, "null"},
    };
    for (const auto& [known, name] : names) {
        if (known == number) return std::string(name);
    }
    return concat("operator ", number);
}

/// A payload, positioned after the four bytes that all operators share.
class Payload : public Cursor {
   public:
    Payload(const Filter& filter, BytesView bytes)
        : Cursor(bytes, header_name,
                 parameter(filter, big_endian) != 0 ? std::endian::big : std::endian::little),
          narrow_sizes_(parameter(filter, size_width) == 4),
          number_(u8()),
          version_(u8()) {
        skip(2);
    }

    [[nodiscard]] unsigned number() const { return number_; }
    [[nodiscard]] unsigned version() const { return version_; }
    /// A `size_t` of the writer's.
    std::uint64_t size() { return narrow_sizes_ ? u32() : u64(); }

   private:
    bool narrow_sizes_;
    unsigned number_;
    unsigned version_;
};

constexpr std::size_t library_version_bytes = 3;

BytesView rest_of(Cursor cursor) { return cursor.take(cursor.remaining()); }

/// One bare chunk, which never starts with 0; or 0, a count and the chunks. No chunks: plain data.
std::uint32_t take_chunk_count(Cursor& cursor) {
    if (Cursor(cursor).u32() != 0) return 1;
    cursor.skip(4);
    return cursor.u32();
}

BytesView decode_blosc_chunks(Cursor cursor, MutableBytesView room) {
    const std::uint32_t chunks = take_chunk_count(cursor);
    if (chunks == 0) return rest_of(cursor);
    std::size_t done = 0;
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
        const BytesView rest = rest_of(cursor);
        done += decode_blosc(rest, room.subspan(done)).size();
        cursor.skip(blosc_stored_bytes(rest));
    }
    return room.first(done);
}

std::uint64_t blosc_chunks_limit(Cursor head, std::uint64_t stored_bytes) {
    const std::uint64_t chunks = take_chunk_count(head);
    if (chunks == 0) return stored_bytes;
    // No chunk is larger than the first, and each has a header of 16 bytes.
    return times(std::min(chunks, stored_bytes / 16), blosc_limit({rest_of(head), stored_bytes}));
}

BytesView decode_bzip2_pieces(Payload& payload, MutableBytesView room) {
    const MutableBytesView out = claim("bzip2", room, payload.size());
    // The table of pieces wraps at 4 GiB; the streams follow each other and need none.
    payload.skip(times(payload.size(), 4 * sizeof(std::uint32_t)));
    require_size("bzip2", decode_bzip2(rest_of(payload), out), out.size());
    return out;
}

ZfpMode read_zfp_mode(Cursor& cursor) {
    std::optional<ZfpMode> mode;
    for (unsigned count = cursor.u8(); count > 0; --count) {
        const auto kind = zfp_mode_named(cursor.text(cursor.u8()));
        std::string_view text = cursor.text(cursor.u8());
        if (!kind) continue;
        // The writer parsed the user's text with std::stod, which allows these.
        text.remove_prefix(std::min(text.find_first_not_of(" \t+"), text.size()));
        double value = 0;
        const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
        if (mode || parsed.ec != std::errc{}) damaged("ZFP", "its parameters are invalid");
        mode = {*kind, value};
    }
    if (!mode) damaged("ZFP", "its header has no accuracy, precision or rate");
    return *mode;
}

BytesView decode_zfp_cells(BytesView in, MutableBytesView room, const DataType& type,
                           std::vector<std::uint64_t> extents, const ZfpMode& mode) {
    const DataType number = as_zfp_field(type, extents);
    return decode_zfp(in, room, number, extents, mode);
}

BytesView decode_zfp_payload(const Filter& filter, const DataType& type, Payload& payload,
                             MutableBytesView room) {
    if (payload.order() != std::endian::native) {
        throw UnsupportedError("ZFP from a machine of the other byte order is not supported");
    }
    const std::uint64_t ndim = payload.size();
    if (ndim > max_ndim) damaged("ZFP", "its header has ", ndim, " axes");
    std::vector<std::uint64_t> extents;
    for (std::uint64_t axis = 0; axis < ndim; ++axis) {
        if (const std::uint64_t count = payload.size(); count != 1) extents.push_back(count);
    }
    payload.skip(sizeof(std::uint32_t));  // the type, which the metadata has too
    const std::array version{payload.u8(), payload.u8(), payload.u8()};
    const ZfpMode mode = read_zfp_mode(payload);

    const auto decode_with_axes = [&](std::size_t most_axes) {
        std::vector<std::uint64_t> merged = extents;
        while (merged.size() > most_axes) {
            merged[1] = times(merged[0], merged[1]);
            merged.erase(merged.begin());
        }
        return decode_zfp_cells(rest_of(payload), room, type, std::move(merged), mode);
    };
    // zfp has had a fourth axis since 0.5.4, but the payload does not say whether it was used.
    if (extents.size() < 4 || version < std::array<std::uint8_t, 3>{0, 5, 4}) {
        return decode_with_axes(3);
    }
    // The dataset's version is only a guess, since another release may have appended to it.
    const bool four_expected = parameter(filter, zfp_axes) >= 4;
    try {
        return decode_with_axes(four_expected ? 4 : 3);
    } catch (const CorruptFileError&) {
        return decode_with_axes(four_expected ? 3 : 4);
    }
}

/// A newer release may have appended to an old dataset. No old payload starts like this.
bool has_blosc_header(BytesView payload) {
    return payload.size() >= 4 && Cursor(payload, header_name).u32() == (blosc | known_layout << 8);
}

}  // namespace

std::optional<ZfpMode::Kind> adios::zfp_mode_named(std::string_view key) {
    const auto is = [key](std::string_view name) {
        return std::ranges::equal(key, name, {}, [](unsigned char c) { return std::tolower(c); });
    };
    if (is("accuracy")) return ZfpMode::Kind::accuracy;
    if (is("precision")) return ZfpMode::Kind::precision;
    if (is("rate")) return ZfpMode::Kind::rate;
    return std::nullopt;
}

DataType adios::as_zfp_field(const DataType& type, std::vector<std::uint64_t>& extents) {
    if (extents.empty()) extents.push_back(1);
    if (type.kind != DataType::Kind::complex) return type;
    extents.back() = times(extents.back(), 2);
    return {DataType::Kind::real, type.size_bytes / 2};
}

BytesView decode_adios_operator(const Filter& filter, const BlockLayout& block, BytesView in,
                                MutableBytesView room) {
    Payload payload(filter, in);
    if (payload.version() == known_layout) {
        switch (payload.number()) {
            case blosc: {
                const std::uint64_t stated_bytes = payload.size();
                payload.skip(library_version_bytes);
                const BytesView decoded = decode_blosc_chunks(payload, room);
                require_size("Blosc", decoded, stated_bytes);
                return decoded;
            }
            case bzip2:
                return decode_bzip2_pieces(payload, room);
            case zfp:
                return decode_zfp_payload(filter, block.type, payload, room);
            case null:
                return payload.take(payload.size());
            default:
                break;
        }
    }
    // Every operator's layouts count from 1, so 0 is what a hole in a file looks like.
    if (payload.version() == 0) damaged("compressed", "it has no operator's header");
    throw UnsupportedError(concat(
        "the ADIOS2 operator '", operator_name(payload.number()), "'",
        payload.version() == known_layout ? "" : concat(" in layout version ", payload.version()),
        " is not supported"));
}

std::uint64_t adios_operator_limit(const Filter& filter, const Preview& stored) {
    if (stored.head.empty()) return unbounded;
    Payload payload(filter, stored.head);
    if (payload.version() == 0) damaged("compressed", "it has no operator's header");
    if (payload.version() != known_layout) return unbounded;
    switch (payload.number()) {
        case blosc: {
            const std::uint64_t stated_bytes = payload.size();
            payload.skip(library_version_bytes);
            return std::min(stated_bytes, blosc_chunks_limit(payload, stored.size_bytes));
        }
        case bzip2:
            return std::min(payload.size(), times(stored.size_bytes, max_bzip2_ratio));
        case zfp: {
            constexpr std::uint64_t max_cell_bytes = 16;
            std::uint64_t stated_bytes = max_cell_bytes;
            for (std::uint64_t axes = payload.size(); axes > 0; --axes) {
                stated_bytes = payload.remaining() < sizeof(std::uint64_t)
                                   ? unbounded
                                   : times(stated_bytes, payload.size());
                if (stated_bytes == unbounded) break;
            }
            return std::min(stated_bytes, times(stored.size_bytes, max_zfp_ratio));
        }
        case null:
            return std::min(payload.size(), stored.size_bytes);
        default:
            return unbounded;
    }
}

std::string adios_operator_name(const Filter& filter, BytesView head) {
    const std::string name =
        head.empty() ? filter.name : operator_name(std::to_integer<unsigned>(head[0]));
    return name == "null" ? "" : name;
}

BytesView decode_adios_old_blosc(BytesView in, MutableBytesView room) {
    if (has_blosc_header(in)) return decode_adios_operator({}, {}, in, room);
    return decode_blosc_chunks({in, header_name}, room);
}

std::uint64_t adios_old_blosc_limit(const Preview& stored) {
    if (stored.head.empty()) return unbounded;
    if (has_blosc_header(stored.head)) return adios_operator_limit({}, stored);
    return blosc_chunks_limit({stored.head, header_name}, stored.size_bytes);
}

std::optional<BloscChunks> find_adios_blosc_chunks(const Filter& filter, BytesView head,
                                                   std::uint64_t decoded_bytes) {
    const auto chunks_at = [&](Cursor cursor) {
        const std::uint32_t count = take_chunk_count(cursor);
        return BloscChunks{head.size() - cursor.remaining(), count};
    };
    const bool old = filter.is("adios_old_blosc");
    if (old && !has_blosc_header(head)) return chunks_at({head, header_name});
    Payload payload(old ? Filter{} : filter, head);
    if (payload.number() != blosc || payload.version() != known_layout ||
        payload.size() != decoded_bytes) {
        return std::nullopt;
    }
    payload.skip(library_version_bytes);
    return chunks_at(payload);
}

BytesView decode_adios_old_zfp(const Filter& filter, const BlockLayout& block, BytesView in,
                               MutableBytesView room) {
    const std::uint64_t kind = parameter(filter, zfp_mode);
    if (kind > static_cast<std::uint64_t>(ZfpMode::Kind::rate))
        damaged("ZFP", "its mode is ", kind);
    std::vector<std::uint64_t> extents(block.count.begin(), block.count.end());
    if (parameter(filter, column_major) != 0) std::ranges::reverse(extents);
    return decode_zfp_cells(
        in, room, block.type, std::move(extents),
        {static_cast<ZfpMode::Kind>(kind), std::bit_cast<double>(parameter(filter, zfp_value))});
}

}  // namespace hyperslab::codec
