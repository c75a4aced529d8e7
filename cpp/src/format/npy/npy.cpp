#include "format/npy/npy.hpp"

#include "codec/deflate.hpp"

namespace hyperslab::npy {
namespace {

/// Holds the header of any array but a record of many fields, so that one read is enough.
constexpr std::size_t usual_header_bytes = 512;

/// Fills `out` with the start of a deflated file, and reads little more than that takes.
void inflate_start(const Source& source, const Location& location, MutableBytesView out) {
    codec::Inflater inflater(codec::Inflater::Framing::bare);
    Bytes piece;
    for (std::uint64_t used = 0; !out.empty(); used += piece.size()) {
        if (inflater.ended() || used == location.stored_bytes) {
            codec::damaged("deflate", "the stream is cut short");
        }
        const std::uint64_t wanted = std::max(out.size(), 2 * usual_header_bytes);
        piece.resize(std::min(wanted, location.stored_bytes - used));
        source.read(location.offset + used, piece);
        BytesView in = piece;
        out = out.subspan(inflater.inflate(in, out));
    }
}

/// None if the cells are to be read where they lie.
std::optional<Filter> zip_filter(const Header& header, const Location& location) {
    if (header.data_bytes == 0) return std::nullopt;
    if (location.deflated_crc) {
        return Filter{
            filter_kind("zip_deflated"), {header.data_offset, *location.deflated_crc}, {}};
    }
    if (location.stored_crc && location.stored_bytes <= max_verified_stored_bytes) {
        return Filter{filter_kind("zip_stored"), {header.data_offset, *location.stored_crc}, {}};
    }
    return std::nullopt;
}

}  // namespace

Bytes read_start(const Source& source, const Location& location, std::size_t count) {
    Bytes start(std::min<std::uint64_t>(count, location.file_bytes));
    if (location.deflated_crc) {
        inflate_start(source, location, start);
    } else if (!start.empty()) {
        source.read(location.offset, start);
    }
    return start;
}

Header read_header(const Source& source, const Location& location) {
    Bytes start = read_start(source, location, usual_header_bytes);
    if (const std::size_t size = header_bytes(start); size > start.size()) {
        start = read_start(source, location, size);
    }
    Header header;
    parse_any_header(start, header);
    require_data(header, location.file_bytes);
    return header;
}

TablePtr make_table(std::shared_ptr<Storage> storage, std::string name, const Header& header,
                    std::shared_ptr<const Source> source, const Location& location) {
    if (header.pickled) refuse_pickles();
    auto table = std::make_shared<BlockTable>(std::move(storage), std::move(name), header.type,
                                              header.shape);
    table->exact = false;  // a memory-mapped file gets its full size before any cell is written
    table->column_major = header.fortran_order;
    table->sources.push_back(std::move(source));
    if (cell_count(header.shape) == 0) return table;

    BlockRecord record{.offset = location.offset + header.data_offset};
    if (std::optional<Filter> filter = zip_filter(header, location)) {
        table->codecs.push_back({std::move(*filter)});
        record = {.offset = location.offset, .stored_bytes = location.stored_bytes, .codec = 0};
    }
    table->add(Extents(header.shape.size(), 0), header.shape, record);
    return table;
}

}  // namespace hyperslab::npy
