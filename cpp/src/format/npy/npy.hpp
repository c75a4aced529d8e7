// A .npy file, alone or as a member of a .npz archive, as a table of one block.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "format/npy/header.hpp"
#include "index/block_table.hpp"

namespace hyperslab::npy {

/// Where the bytes of a .npy file lie in a source.
struct Location {
    std::uint64_t offset = 0;
    std::uint64_t stored_bytes = 0;
    /// The size of the .npy file itself: `stored_bytes`, unless it is deflated.
    std::uint64_t file_bytes = 0;
    /// Set if the bytes are deflated: the CRC-32 of the file.
    std::optional<std::uint32_t> deflated_crc;
    /// The CRC-32 of a zip member that is not compressed.
    std::optional<std::uint32_t> stored_crc;

    static Location whole_file(std::uint64_t size_bytes) {
        return {0, size_bytes, size_bytes, {}, {}};
    }
};

/// A checksum can be verified only by reading all that it covers. Up to this size that is done.
inline constexpr std::uint64_t max_verified_stored_bytes = std::uint64_t{8} << 20;

/// The first `count` bytes of the file, or all if it has fewer. Throws CorruptFileError.
Bytes read_start(const Source& source, const Location& location, std::size_t count);

/// Reads the header and checks that the cells are all there. Throws as `parse_any_header` does.
Header read_header(const Source& source, const Location& location);

/// The array's one block, or none if it is empty. Reads nothing, and refuses pickles.
TablePtr make_table(std::shared_ptr<Storage> storage, std::string name, const Header& header,
                    std::shared_ptr<const Source> source, const Location& location);

}  // namespace hyperslab::npy
