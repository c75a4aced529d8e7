#include "format/bp/index_records.hpp"

namespace hyperslab::bp {
namespace {

std::vector<std::uint64_t> read_numbers(Cursor& cursor, std::uint64_t count) {
    Cursor numbers = cursor.part(std::min(count, UINT64_MAX / 8) * 8);
    std::vector<std::uint64_t> result(count);
    for (std::uint64_t& number : result) number = numbers.u64();
    return result;
}

}  // namespace

bool read_bp5_record(Cursor& index, Bp5WriterMap& map, std::optional<Bp5Step>& step) {
    step.reset();
    constexpr std::size_t head_bytes = 9;
    if (index.remaining() < head_bytes) return false;
    const std::uint8_t kind = index.u8();
    const std::uint64_t length = index.u64();
    if (kind != writer_map_kind && kind != step_kind) {
        throw CorruptFileError(concat("md.idx is damaged: unknown record kind ", kind));
    }
    if (length > index.remaining()) return false;
    Cursor body = index.part(length);
    if (kind == writer_map_kind) {
        const std::uint64_t writers = body.u64();
        body.skip(8);
        map = {body.u64(), read_numbers(body, writers)};
        return true;
    }
    const std::uint64_t offset = body.u64();
    const std::uint64_t size_bytes = body.u64();
    const std::uint64_t flushes = body.u64();
    std::uint64_t segment_numbers = 0;
    if (map.subfiles.empty() || flushes > body.remaining() ||
        __builtin_mul_overflow(map.subfiles.size(), 2 * flushes + 1, &segment_numbers)) {
        throw CorruptFileError("md.idx is damaged: the record of a step is malformed");
    }
    step = {offset, size_bytes, read_numbers(body, segment_numbers)};
    return true;
}

std::optional<Bp4Record> read_bp4_record(Cursor& index) {
    if (index.remaining() < bp4_record_bytes) return std::nullopt;
    Cursor record = index.part(bp4_record_bytes);
    const std::uint64_t step_number = record.u64();
    record.skip(8);
    return {{step_number, {record.u64(), record.u64(), record.u64(), record.u64()}}};
}

}  // namespace hyperslab::bp
