#include "io/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "hyperslab/error.hpp"
#include "system/calls.hpp"

namespace hyperslab {

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)),
      descriptor_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) fail_system(errno, path_);
}

OutputFile::~OutputFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

std::uint64_t OutputFile::size_bytes() const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) fail_system(errno, path_);
    return static_cast<std::uint64_t>(status.st_size);
}

void OutputFile::write(std::uint64_t offset, BytesView bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t written = pwrite(descriptor_, bytes.data() + done, bytes.size() - done,
                                       static_cast<off_t>(offset + done));
        if (written < 0 && errno != EINTR) fail_system(errno, path_);
        done += static_cast<std::size_t>(std::max<ssize_t>(written, 0));
    }
}

void OutputFile::cut_to(std::uint64_t end) const {
    if (size_bytes() > end && ftruncate(descriptor_, static_cast<off_t>(end)) != 0) {
        fail_system(errno, path_);
    }
}

void OutputFile::sync() const {
    if (fdatasync(descriptor_) != 0) fail_system(errno, path_);
}

void OutputFile::close() {
    if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail_system(errno, path_);
}

FolderLock::FolderLock(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) fail_system(errno, path);
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EAGAIN) {
        ::close(descriptor_);
        throw SystemError(EAGAIN, path, path + ": another writer has it open");
    }
}

FolderLock::~FolderLock() {
    flock(descriptor_, LOCK_UN);  // A forked child may still share the descriptor.
    ::close(descriptor_);
}

void make_folder(const std::string& path) {
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail_system(errno, path);
}

void sync_path(const std::string& path) {
    const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) fail_system(errno, path);
    const int code = fsync(descriptor) == 0 ? 0 : errno;
    ::close(descriptor);
    // Some file systems cannot sync a folder, and need not.
    if (code != 0 && code != EINVAL) fail_system(code, path);
}

}  // namespace hyperslab
