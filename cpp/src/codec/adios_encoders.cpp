#include "codec/adios_encoders.hpp"

#include <blosc2.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "codec/adios.hpp"
#include "codec/blosc.hpp"
#include "codec/bzip2.hpp"
#include "number/dispatch.hpp"
#include "system/printer.hpp"

namespace hyperslab::codec {
namespace {

/// Enough for the header of each operator.
constexpr std::size_t header_room_bytes = 512;
/// Smaller blocks would grow under BZip2, and ZFP pads each axis.
constexpr std::size_t min_coded_bytes = 1024;

std::string lowered(std::string text) {
    for (char& letter : text) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return text;
}

/// As in ADIOS2, the case of a key or a word does not matter.
class OperatorParameters {
   public:
    OperatorParameters(std::string_view name, const std::map<std::string, std::string>& given,
                       std::initializer_list<std::string_view> known)
        : name_(name) {
        for (const auto& [key, value] : given) {
            if (std::ranges::find(known, lowered(key)) == known.end()) {
                throw std::invalid_argument(
                    concat(name, " has no parameter '", key, "'; it takes ", listed(known)));
            }
            values_[lowered(key)] = value;
        }
    }

    [[nodiscard]] const std::map<std::string, std::string>& all() const { return values_; }

    template <class Number>
    [[nodiscard]] Number number(const std::string& key, Number usual, Number low,
                                Number high) const {
        if (!values_.contains(key)) return usual;
        const std::string& text = values_.at(key);
        Number value{};
        const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
        if (fault != std::errc{} || end != text.data() + text.size() || !(value >= low) ||
            value > high) {
            refuse(key, std::is_integral_v<Number> ? concat("from ", low, " to ", high)
                                                   : "a number in its range");
        }
        return value;
    }

    /// The word's place among `words`.
    [[nodiscard]] std::size_t choice(const std::string& key, std::size_t usual,
                                     std::initializer_list<std::string_view> words) const {
        if (!values_.contains(key)) return usual;
        const auto* found = std::ranges::find(words, lowered(values_.at(key)));
        if (found == words.end()) refuse(key, "one of " + listed(words));
        return found - words.begin();
    }

   private:
    static std::string listed(std::initializer_list<std::string_view> words) {
        std::string text;
        for (const std::string_view word : words) text += concat(text.empty() ? "" : ", ", word);
        return text.empty() ? "none" : text;
    }
    [[noreturn]] void refuse(const std::string& key, const std::string& wanted) const {
        throw std::invalid_argument(
            concat(name_, "'s ", key, " must be ", wanted, ", not '", values_.at(key), "'"));
    }

    std::string_view name_;
    std::map<std::string, std::string> values_;
};

Printer begin_payload(adios::Operator number, Buffer& room, std::size_t body_bytes) {
    Printer out(room.room(header_room_bytes + body_bytes));
    out.u8(number);
    out.u8(adios::known_layout);
    out.u16(0);
    return out;
}

Encoder blosc_encoder(const std::map<std::string, std::string>& given) {
    const OperatorParameters parameters(
        "blosc", given,
        {"clevel", "compressor", "doshuffle", "blocksize", "threshold", "nthreads"});
    constexpr std::uint8_t compressors[] = {BLOSC_BLOSCLZ, BLOSC_LZ4, BLOSC_LZ4HC, BLOSC_ZLIB,
                                            BLOSC_ZSTD};
    const BloscSettings settings{
        compressors[parameters.choice("compressor", 0,
                                      {"blosclz", "lz4", "lz4hc", "zlib", "zstd"})],
        static_cast<std::uint8_t>(parameters.choice(
            "doshuffle", BLOSC_SHUFFLE, {"blosc_noshuffle", "blosc_shuffle", "blosc_bitshuffle"})),
        static_cast<std::uint8_t>(parameters.number("clevel", 1, 0, 9)),
        parameters.number<int>("blocksize", 0, 0, BLOSC2_MAXBLOCKSIZE)};
    const std::size_t threshold_bytes =
        std::max(parameters.number("threshold", 0, 0, INT32_MAX), 128);

    return [=](const BlockLayout& block, BytesView cells, Buffer& room) -> BytesView {
        const std::size_t cell_bytes = block.type.size_bytes;
        const std::size_t chunk_bytes = (std::size_t{1} << 30) / cell_bytes * cell_bytes;
        const std::size_t chunks =
            cells.size() < threshold_bytes ? 0 : divide_up(cells.size(), chunk_bytes);
        Printer out =
            begin_payload(adios::blosc, room, cells.size() + chunks * blosc_overhead_bytes);
        out.u64(cells.size());
        for (const int part :
             {BLOSC2_VERSION_MAJOR, BLOSC2_VERSION_MINOR, BLOSC2_VERSION_RELEASE}) {
            out.u8(part);
        }
        out.u32(0);
        out.u32(chunks);
        if (chunks == 0) out.bytes(cells);
        for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
            const BytesView rest = cells.subspan(chunk * chunk_bytes);
            out.skip(encode_blosc(rest.first(std::min(rest.size(), chunk_bytes)), out.rest(),
                                  cell_bytes, settings));
        }
        return out.written();
    };
}

Encoder bzip2_encoder(const std::map<std::string, std::string>& given) {
    require_bzip2();
    const int level =
        OperatorParameters("bzip2", given, {"blocksize100k", "workfactor", "verbosity"})
            .number("blocksize100k", 1, 1, 9);
    return [level](const BlockLayout& block, BytesView cells, Buffer& room) -> BytesView {
        constexpr std::size_t max_piece_bytes = 2'147'381'248;
        if (cells.size() < min_coded_bytes || cells.size() > max_piece_bytes) {
            return encode_adios_null(block, cells, room);
        }
        Buffer stream_room;
        const BytesView stream = encode_bzip2(cells, stream_room, level);
        if (stream.size() >= cells.size()) return encode_adios_null(block, cells, room);
        Printer out = begin_payload(adios::bzip2, room, stream.size());
        out.u64(cells.size());
        out.u64(1);
        out.u32(0);
        out.u32(cells.size());
        out.u32(out.position() + 8);
        out.u32(stream.size());
        out.bytes(stream);
        return out.written();
    };
}

/// zfp spoils the neighbours of a NaN or an infinity, and overflows on an integer's top two bits.
bool suits_zfp(const DataType& number, BytesView cells) {
    const double limit = number.kind == DataType::Kind::real
                             ? HUGE_VAL
                             : std::ldexp(1, 8 * static_cast<int>(number.size_bytes) - 2);
    bool suits = true;
    for_each_run(number, cells, [&](std::span<double> values) {
        for (const double value : values) suits &= std::abs(value) < limit;
    });
    return suits;
}

/// ADIOS2 hands zfp the extents in the order listed, and zfp takes the first as the fastest. There
/// are at most three, since releases differ in what they make of a fourth.
std::vector<std::uint64_t> zfp_extents(ExtentsView count) {
    std::vector<std::uint64_t> extents;
    for (auto axis = count.rbegin(); axis != count.rend(); ++axis) {
        if (extents.size() == 3) {
            extents.back() *= *axis;
        } else if (*axis != 1) {
            extents.push_back(*axis);
        }
    }
    return extents;
}

/// BP5's code for a type that zfp takes, else 0.
std::uint32_t zfp_type_code(const DataType& type) {
    using enum DataType::Kind;
    constexpr std::pair<DataType, std::uint32_t> codes[] = {
        {{signed_integer, 4}, 3}, {{signed_integer, 8}, 4}, {{real, 4}, 9},
        {{real, 8}, 10},          {{complex, 8}, 12},       {{complex, 16}, 13}};
    for (const auto& [known, code] : codes) {
        if (known == type) return code;
    }
    return 0;
}

Encoder zfp_encoder(const std::map<std::string, std::string>& given, const DataType& type) {
    const OperatorParameters parameters("zfp", given, {"accuracy", "precision", "rate", "backend"});
    std::vector<std::pair<std::string, std::string>> modes;
    ZfpMode mode;
    for (const auto& [key, text] : parameters.all()) {
        if (const auto kind = adios::zfp_mode_named(key)) {
            const bool counts_bits = kind != ZfpMode::Kind::accuracy;
            mode = {*kind, parameters.number(key, 0.0, counts_bits ? 0.01 : 0.0,
                                             counts_bits ? 128.0 : 1e308)};
            modes.emplace_back(key, text);
        }
    }
    if (modes.size() != 1 || modes[0].second.size() > UINT8_MAX) {
        throw std::invalid_argument("zfp needs one of accuracy, precision and rate");
    }
    if (zfp_type_code(type) == 0) {
        throw UnsupportedError(
            "zfp takes only floats and signed integers of 4 or 8 bytes, and complex numbers");
    }
    return [mode, setting = modes[0]](const BlockLayout& block, BytesView cells,
                                      Buffer& room) -> BytesView {
        const std::vector<std::uint64_t> listed = zfp_extents(block.count);
        std::vector<std::uint64_t> extents = listed;
        const DataType number = adios::as_zfp_field(block.type, extents);
        if (cells.size() < min_coded_bytes || !suits_zfp(number, cells)) {
            return encode_adios_null(block, cells, room);
        }
        Buffer stream_room;
        const BytesView stream = encode_zfp(cells, stream_room, number, extents, mode);
        Printer out = begin_payload(adios::zfp, room, stream.size());
        out.u64(listed.size());
        for (const std::uint64_t extent : listed) out.u64(extent);
        out.u32(zfp_type_code(block.type));
        for (const int part : {1, 0, 0}) out.u8(part);  // zfp's version
        out.u8(1);
        for (const std::string& text : {setting.first, setting.second}) {
            out.u8(text.size());
            out.text(text);
        }
        out.bytes(stream);
        return out.written();
    };
}

}  // namespace

BytesView encode_adios_null(const BlockLayout& /*block*/, BytesView cells, Buffer& room) {
    Printer out = begin_payload(adios::null, room, cells.size());
    out.u64(cells.size());
    out.bytes(cells);
    return out.written();
}

Encoder adios_encoder(std::string_view name, const std::map<std::string, std::string>& parameters,
                      const DataType& type) {
    if (name == "blosc") return blosc_encoder(parameters);
    if (name == "bzip2") return bzip2_encoder(parameters);
    if (name == "zfp") return zfp_encoder(parameters, type);
    return name == "null" ? encode_adios_null : Encoder();
}

}  // namespace hyperslab::codec
