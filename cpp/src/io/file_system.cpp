#include "io/file_system.hpp"

#include <algorithm>
#include <cerrno>

#include "hyperslab/error.hpp"
#include "system/calls.hpp"

namespace hyperslab {

void FileSource::require(std::uint64_t offset, std::uint64_t size_bytes) const {
    const std::uint64_t end = offset + std::min(size_bytes, UINT64_MAX - offset);
    if (size_bytes > 0 && end > known_bytes_ && end > this->size_bytes()) {
        fail_short(known_bytes_, end);
    }
}

std::uint64_t FileSource::size_bytes() const { return known_bytes_ = stamp().size_bytes; }

void FileSource::fail_missing() const { throw CorruptFileError(concat(path_, " is missing")); }

void FileSource::fail_short(std::uint64_t present_bytes, std::uint64_t end) const {
    const std::uint64_t present = std::min(present_bytes, end - 1);
    throw CorruptFileError(concat(path_, " is truncated: it has ", present, " bytes, and at least ",
                                  end - present, " more are missing"));
}

FileStamp FileSystem::require(const std::string& path, const std::string& name) const {
    const std::optional<FileStamp> found = stamp(path);
    if (!found) fail_system(errno, name);
    return *found;
}

}  // namespace hyperslab
