// The directory of a zip archive, with or without the Zip64 extensions.
#pragma once

#include <string>
#include <vector>

#include "format/npy/npy.hpp"

namespace hyperslab::npy {

struct ZipMember {
    /// In UTF-8.
    std::string name;
    std::uint16_t flags = 0;
    std::uint16_t method = 0;
    std::uint32_t crc = 0;
    std::uint64_t stored_bytes = 0;
    std::uint64_t file_bytes = 0;
    std::uint64_t header_offset = 0;
};

/// The files of an archive, in its own order and without folders. Also gives the archive's
/// `comment`. Throws CorruptFileError.
std::vector<ZipMember> read_zip_directory(const Source& archive, std::string& comment);

/// Reads the member's own header. Throws UnsupportedError unless it is stored or deflated.
Location locate(const Source& archive, const ZipMember& member);

}  // namespace hyperslab::npy
