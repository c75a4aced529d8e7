// The header of a .npy file, versions 1.0, 2.0 and 3.0. Everything here is pure and thread-safe.
// Errors do not name the file: add that with `with_context`.
#pragma once

#include <cstdint>
#include <string>

#include "hyperslab/box.hpp"
#include "hyperslab/bytes.hpp"
#include "hyperslab/data_type.hpp"

namespace hyperslab::npy {

/// Enough of a file for `header_bytes`. No sound file is shorter.
inline constexpr std::size_t preamble_bytes = 12;
/// A record type of 100,000 fields fits.
inline constexpr std::size_t max_header_bytes = std::size_t{16} << 20;
/// How deep records may lie within records.
inline constexpr int max_record_depth = 32;

struct Header {
    /// Where the cells start, from the start of the header.
    std::uint64_t data_offset = 0;
    std::uint64_t data_bytes = 0;
    Extents shape;
    bool fortran_order = false;
    /// Records, Unicode strings and times are opaque. `size_bytes` is 0 for types such as "S0".
    DataType type;
    /// NumPy's description of the type as a Python literal in UTF-8: `'<f4'`, `[('x', '<i2')]`.
    std::string descr;
    /// The cells are Python objects. They follow as a pickle, and `data_bytes` is 0.
    bool pickled = false;
};

/// The length of the whole header, from the file's first `preamble_bytes` (or all, if it has
/// fewer).
std::size_t header_bytes(BytesView start);

/// Parses the header at the front of `start` into `header`, whose memory is used again. Throws
/// CorruptFileError if it is damaged or cut short, and UnsupportedError for pickled objects.
void parse_header(BytesView start, Header& header);

/// The same, but it accepts pickled objects, so that an archive which has some can be listed.
void parse_any_header(BytesView start, Header& header);
[[noreturn]] void refuse_pickles();

/// Throws CorruptFileError, with the number of missing bytes, if a file this long lacks cells.
void require_data(const Header& header, std::uint64_t file_bytes);

}  // namespace hyperslab::npy
