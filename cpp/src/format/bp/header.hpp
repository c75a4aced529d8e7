// What a dataset says about itself: the first bytes of md.idx, or the last of a BP3 file.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "codec/codec.hpp"
#include "hyperslab/bytes.hpp"

namespace hyperslab::bp {

inline constexpr std::size_t index_header_bytes = 64;
inline constexpr std::size_t footer_bytes = 56;

struct Header {
    /// 3, 4 or 5.
    int version = 0;
    std::endian order = std::endian::little;
    /// Major and minor version of the library that created the dataset; zeros if unknown.
    std::pair<int, int> release{0, 0};
    bool writer_active = false;
    /// BP5 only; the others say it in their group index.
    bool column_major = false;
    /// BP5 only: the writer asks to show all steps as one.
    bool flattened = false;
    /// False for a BP3 file that holds its own data.
    bool has_subfiles = true;

    [[nodiscard]] bool from_adios1() const { return version == 3 && release.first < 2; }
};

/// Where the three indices of BP3 and BP4 start, and where the last ends.
struct IndexOffsets {
    std::uint64_t groups = 0;
    std::uint64_t variables = 0;
    std::uint64_t attributes = 0;
    std::uint64_t end = 0;

    [[nodiscard]] bool in_order() const {
        return groups <= variables && variables <= attributes && attributes <= end;
    }
};

struct Footer {
    Header header;
    IndexOffsets offsets;
};

/// Both throw CorruptFileError, or UnsupportedError for another version of the format.
Header parse_index_header(BytesView index);
/// `tail` ends where the file of `file_bytes` does.
Footer parse_footer(BytesView tail, std::uint64_t file_bytes);

/// Where in md.idx the writer keeps the flag that it clears on closing.
std::size_t active_flag_offset(int version);

/// The filter for a payload that starts with the operator header of ADIOS2 2.8 and later.
Filter operator_filter(const Header& header, std::string name, std::size_t word_bytes,
                       bool column_major);

}  // namespace hyperslab::bp
