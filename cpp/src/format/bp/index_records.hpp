// The records of md.idx, after its header.
#pragma once

#include <optional>
#include <vector>

#include "format/bp/header.hpp"
#include "system/cursor.hpp"

namespace hyperslab::bp {

/// A record of BP5 starts with one of these, and the length of its body.
inline constexpr std::uint8_t writer_map_kind = 'w';
inline constexpr std::uint8_t step_kind = 's';

struct Bp5WriterMap {
    /// The writer's claim, which nothing needs for reading.
    std::uint64_t subfile_count = 0;
    /// Of each writer.
    std::vector<std::uint64_t> subfiles;
};

struct Bp5Step {
    /// Of its section of md.0.
    std::uint64_t offset = 0;
    std::uint64_t size_bytes = 0;
    /// For each writer, equally many: pairs of offset and length, then a last offset.
    std::vector<std::uint64_t> segments;
};

/// Reads one record: a step, or else a writer map, which replaces `map`. Returns false at a record
/// that is cut short. Throws CorruptFileError.
bool read_bp5_record(Cursor& index, Bp5WriterMap& map, std::optional<Bp5Step>& step);

inline constexpr std::size_t bp4_record_bytes = 64;

struct Bp4Record {
    /// From 1. A step may have no record, or several.
    std::uint64_t step_number = 0;
    IndexOffsets offsets;
};

/// Empty at a record that is cut short.
std::optional<Bp4Record> read_bp4_record(Cursor& index);

}  // namespace hyperslab::bp
