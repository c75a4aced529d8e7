// A file starts with "\x93NUMPY", two bytes of version, the length of the text that follows (two
// bytes in version 1, then four), and that text: a Python dict in Latin-1, or UTF-8 in version 3.
#include "format/npy/header.hpp"

#include <charconv>

#include "format/npy/literal.hpp"
#include "system/cursor.hpp"

namespace hyperslab::npy {
namespace {

using Kind = DataType::Kind;

constexpr std::string_view magic = "\x93NUMPY";

struct Preamble {
    unsigned version = 0;
    std::size_t text_offset = 0;
    std::size_t text_bytes = 0;
};

Preamble read_preamble(BytesView start) {
    Cursor cursor(start, "the .npy header");
    if (!magic.starts_with(cursor.text(std::min(start.size(), magic.size())))) {
        throw CorruptFileError("not a .npy file: it does not start with \\x93NUMPY");
    }
    if (start.size() < preamble_bytes) {
        throw CorruptFileError(concat("the .npy header is truncated: the file has only ",
                                      start.size(), " bytes, and at least ",
                                      preamble_bytes - start.size(), " more are missing"));
    }
    const unsigned major = cursor.u8();
    const unsigned minor = cursor.u8();
    if (major < 1 || major > 3 || minor != 0) {
        throw UnsupportedError(concat("version ", major, ".", minor,
                                      " of the .npy format is not supported, only 1.0 to 3.0"));
    }
    const std::size_t text_bytes = major == 1 ? cursor.u16() : cursor.u32();
    if (cursor.position() + text_bytes > max_header_bytes) {
        throw CorruptFileError(concat("the .npy header claims ", text_bytes,
                                      " bytes, and the limit is ", max_header_bytes));
    }
    return {major, cursor.position(), text_bytes};
}

/// Sizes stay within `max_extent`, so that two can be added.
std::uint64_t checked_product(std::uint64_t a, std::uint64_t b) {
    std::uint64_t product = 0;
    if (__builtin_mul_overflow(a, b, &product) || product > max_extent) {
        throw CorruptFileError("the .npy header is damaged: it describes 2^62 bytes or more");
    }
    return product;
}

/// A type such as "<f4", "|S12" or "<M8[ns]".
DataType parse_simple_type(const std::string_view code) {
    std::string_view rest = code;
    const bool swapped = rest.starts_with(std::endian::native == std::endian::little ? '>' : '<');
    if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
    const char kind = rest.empty() ? '\0' : rest.front();
    if (!rest.empty()) rest.remove_prefix(1);
    const bool is_time = kind == 'M' || kind == 'm';
    if (is_time && rest.ends_with(']')) rest = rest.substr(0, rest.find('['));

    std::size_t size = 0;
    const auto parsed = std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (parsed.ec == std::errc{} && parsed.ptr == rest.data() + rest.size()) {
        const auto size_between = [size](std::size_t least, std::size_t most) {
            return std::has_single_bit(size) && size >= least && size <= most;
        };
        if ((kind == 'b' && size == 1) || ((kind == 'i' || kind == 'u') && size_between(1, 8)) ||
            (kind == 'f' && size_between(2, 16)) || (kind == 'c' && size_between(8, 32))) {
            return {static_cast<Kind>(kind), size, swapped && size > 1};
        }
        if (kind == 'S') return {Kind::text, checked_product(size, 1)};
        if (kind == 'U') return {Kind::opaque, checked_product(size, 4)};
        if (kind == 'V' || (is_time && size == 8)) return {Kind::opaque, checked_product(size, 1)};
    }
    std::string shown(code.substr(0, 40));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    throw UnsupportedError(concat("the .npy type '", shown, "' is not supported"));
}

DataType parse_type(LiteralReader& reader, int depth, bool& pickled);

/// The size of `type, shape)` or `type)`.
std::uint64_t parse_shaped_type(LiteralReader& reader, int depth, bool& pickled) {
    std::uint64_t size_bytes = parse_type(reader, depth + 1, pickled).size_bytes;
    const auto axis = [&] { size_bytes = checked_product(size_bytes, reader.number()); };
    if (reader.accept(',') && reader.peek() != ')') {
        if (reader.peek() == '(') {
            reader.sequence('(', ')', axis);
        } else {
            axis();
        }
        reader.accept(',');
    }
    reader.expect(')');
    return size_bytes;
}

/// A string, a list of fields `(name, type[, shape])`, or within a field a tuple `(type, shape)`.
DataType parse_type(LiteralReader& reader, int depth, bool& pickled) {
    if (depth > max_record_depth) {
        throw UnsupportedError(concat("records are nested more than ", max_record_depth, " deep"));
    }
    if (depth > 0 && reader.accept('('))
        return {Kind::opaque, parse_shaped_type(reader, depth, pickled)};
    if (reader.peek() != '[') {
        const std::string_view code = reader.string();
        if (code.find('O') > 1) return parse_simple_type(code);
        pickled = true;
        return {Kind::opaque, sizeof(void*)};
    }
    std::uint64_t size_bytes = 0;
    reader.sequence('[', ']', [&] {
        reader.expect('(');
        reader.skip_value();  // a name, or a title and a name
        reader.expect(',');
        size_bytes = checked_product(size_bytes + parse_shaped_type(reader, depth, pickled), 1);
    });
    return {Kind::opaque, size_bytes};
}

void parse_shape(LiteralReader& reader, Extents& shape) {
    shape.clear();
    reader.sequence('(', ')', [&] {
        if (shape.size() == max_ndim) {
            throw UnsupportedError(concat("the array has more than ", max_ndim, " axes"));
        }
        shape.push_back(reader.number());
    });
}

std::uint64_t data_bytes(const Header& header) {
    // As in NumPy, an empty array's other sizes must be possible too.
    std::uint64_t size_bytes = std::max<std::uint64_t>(header.type.size_bytes, 1);
    bool empty = header.type.size_bytes == 0 || header.pickled;
    for (const Index extent : header.shape) {
        empty = empty || extent == 0;
        size_bytes = checked_product(size_bytes, std::max<Index>(extent, 1));
    }
    return empty ? 0 : size_bytes;
}

}  // namespace

std::size_t header_bytes(BytesView start) {
    const Preamble preamble = read_preamble(start);
    return preamble.text_offset + preamble.text_bytes;
}

void parse_any_header(BytesView start, Header& header) {
    const Preamble preamble = read_preamble(start);
    header.data_offset = preamble.text_offset + preamble.text_bytes;
    if (start.size() < header.data_offset) {
        throw CorruptFileError(
            concat("the .npy header is truncated: ", header.data_offset - start.size(), " of its ",
                   header.data_offset, " bytes are missing"));
    }
    LiteralReader reader(
        {reinterpret_cast<const char*>(start.data()) + preamble.text_offset, preamble.text_bytes});
    header.pickled = false;
    bool has_descr = false;
    bool has_order = false;
    bool has_shape = false;
    reader.sequence('{', '}', [&] {
        const std::string_view key = reader.string();
        reader.expect(':');
        if (key == "descr") {
            reader.peek();
            const std::size_t descr_start = reader.position();
            header.type = parse_type(reader, 0, header.pickled);
            reader.copy_since(descr_start, preamble.version < 3, header.descr);
            has_descr = true;
        } else if (key == "fortran_order") {
            header.fortran_order = reader.boolean();
            has_order = true;
        } else if (key == "shape") {
            parse_shape(reader, header.shape);
            has_shape = true;
        } else {
            reader.fail("no key but 'descr', 'fortran_order' and 'shape'");
        }
    });
    if (!has_descr || !has_order || !has_shape) {
        reader.fail("the keys 'descr', 'fortran_order' and 'shape'");
    }
    reader.expect_end();
    header.data_bytes = data_bytes(header);
}

void parse_header(BytesView start, Header& header) {
    parse_any_header(start, header);
    if (header.pickled) refuse_pickles();
}

void refuse_pickles() {
    throw UnsupportedError(
        "the array holds pickled Python objects, which are never loaded since they can run code; "
        "save it with a numeric, string or record dtype");
}

void require_data(const Header& header, std::uint64_t file_bytes) {
    const std::uint64_t needed = header.data_offset + header.data_bytes;
    if (file_bytes < needed) {
        throw CorruptFileError(concat("the file is truncated: ", needed - file_bytes,
                                      " bytes are missing (it has ", file_bytes,
                                      ", and an array of shape ", to_string(header.shape),
                                      " needs ", needed, ")"));
    }
}

}  // namespace hyperslab::npy
