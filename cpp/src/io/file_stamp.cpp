#include "io/file_stamp.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "system/calls.hpp"

namespace hyperslab {
namespace {

FileStamp from_status(const struct stat& status) {
    // Unsigned, since a file can carry any date.
    const std::uint64_t modified_ns =
        static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1000000000 +
        static_cast<std::uint64_t>(status.st_mtim.tv_nsec);
    return {status.st_dev,
            status.st_ino,
            static_cast<std::uint64_t>(status.st_size),
            static_cast<std::int64_t>(modified_ns),
            S_ISDIR(status.st_mode),
            S_ISREG(status.st_mode)};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    return from_status(status);
}

std::optional<FileStamp> FileStamp::of(int descriptor) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0) return std::nullopt;
    return from_status(status);
}

FileStamp FileStamp::require(const std::string& path) {
    const std::optional<FileStamp> stamp = of(path);
    if (!stamp) fail_system(errno, path);
    return *stamp;
}

}  // namespace hyperslab
