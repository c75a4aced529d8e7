#include "io/file_source.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <vector>

#include "hyperslab/error.hpp"
#include "system/calls.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

std::size_t descriptor_budget() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 1024);
}

/// A request costs as much as copying two pages locally, but a round trip on these file systems.
std::uint64_t skip_threshold_of(int descriptor) {
    constexpr std::uint32_t remote_types[] = {
        0x0BD00BD0,  // Lustre
        0x47504653,  // GPFS
        0x19830326,  // BeeGFS
        0x6969,      // NFS
        0x00C36400,  // CephFS
        0xAAD7AAEA,  // PanFS
        0xFF534D42,  // CIFS
        0xFE534D42,  // SMB2
    };
    struct statfs system{};
    const bool remote =
        fstatfs(descriptor, &system) == 0 &&
        std::ranges::count(remote_types, static_cast<std::uint32_t>(system.f_type)) > 0;
    return remote ? std::uint64_t{1} << 20 : 8192;
}

}  // namespace

/// Keeps the descriptor open for its lifetime.
class FileSource::Lease {
   public:
    explicit Lease(const FileSource& file) : file_(file) { ++file_.leases_; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
        if (--file_.leases_ == 0 && file_.closed_) file_.close();
    }

    [[nodiscard]] int descriptor() const {
        if (file_.closed_) throw std::invalid_argument(concat(file_.path_, " is closed"));
        const int open = file_.descriptor_;
        return open >= 0 ? open : file_.open();
    }

   private:
    const FileSource& file_;
};

FileSource::OpenList& FileSource::open_files() {
    // Never destroyed: files may outlive static destructors.
    static auto* const files = new OpenList;
    return *files;
}

int FileSource::detach_if_idle() const {
    // Withdrawn before the leases are counted: a lease taken later finds no descriptor.
    const int descriptor = descriptor_.exchange(-1);
    if (descriptor < 0) return -1;
    if (leases_ > 0) {
        descriptor_ = descriptor;
        return -1;
    }
    open_files().erase(in_open_files_);
    return descriptor;
}

void FileSource::shrink_open_files(std::size_t at_most) {
    std::vector<int> descriptors;
    {
        const std::scoped_lock lock(fork_lock());
        OpenList& files = open_files();
        for (auto file = files.begin(); file != files.end() && files.size() > at_most;) {
            const int descriptor = (*file++)->detach_if_idle();
            if (descriptor >= 0) descriptors.push_back(descriptor);
        }
    }
    for (const int descriptor : descriptors) ::close(descriptor);
}

int FileSource::open() const {
    shrink_open_files(descriptor_budget() - 1);
    // O_NONBLOCK, since opening a pipe would otherwise wait for a writer.
    const auto try_open = [&] { return ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); };
    int descriptor = try_open();
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE)) {
        shrink_open_files(0);
        descriptor = try_open();
    }
    if (descriptor < 0) {
        const int code = errno;
        if (code == ENOENT || code == ENOTDIR) throw CorruptFileError(concat(path_, " is missing"));
        fail_system(code, path_);
    }
    const std::optional<FileStamp> stamp = FileStamp::of(descriptor);
    if (!stamp || !stamp->regular) {
        ::close(descriptor);
        throw CorruptFileError(concat(path_, " is not a regular file"));
    }
    if (skip_threshold_bytes_ == 0) skip_threshold_bytes_ = skip_threshold_of(descriptor);

    std::unique_lock lock(fork_lock());
    if (!first_opened_) first_opened_ = stamp;
    const int opened_meanwhile = descriptor_;
    if (opened_meanwhile < 0 && first_opened_->same_file(*stamp)) {
        in_open_files_ = open_files().insert(open_files().end(), this);
        known_bytes_ = stamp->size_bytes;
        descriptor_ = descriptor;
        return descriptor;
    }
    lock.unlock();
    ::close(descriptor);
    if (opened_meanwhile >= 0) return opened_meanwhile;
    throw CorruptFileError(concat(path_, " was replaced while it was open; open it again"));
}

void FileSource::close() const {
    closed_ = true;
    std::unique_lock lock(fork_lock());
    const int descriptor = detach_if_idle();
    lock.unlock();
    if (descriptor >= 0) ::close(descriptor);
}

void FileSource::read(std::uint64_t offset, MutableBytesView out) const {
    if (out.empty()) return;
    if (offset > INT64_MAX - out.size()) fail_short(UINT64_MAX);
    const Lease lease(*this);
    if (!read_fully(lease.descriptor(), offset, out, path_)) fail_short(offset + out.size());
}

std::size_t FileSource::read_cached(std::uint64_t offset, MutableBytesView out) const {
    if (tells_cached_.load(std::memory_order_relaxed) && offset <= INT64_MAX - out.size()) {
        const Lease lease(*this);
        const iovec room{out.data(), out.size()};
        const ssize_t got =
            preadv2(lease.descriptor(), &room, 1, static_cast<off_t>(offset), RWF_NOWAIT);
        if (got >= 0) return static_cast<std::size_t>(got);
        if (errno == EAGAIN) return 0;
        tells_cached_.store(false, std::memory_order_relaxed);
    }
    return Source::read_cached(offset, out);
}

void FileSource::announce(std::uint64_t offset, std::uint64_t size_bytes) const {
    // The kernel cuts each hint down to its read-ahead window, which is rarely smaller than this.
    constexpr std::uint64_t hint_bytes = 128 << 10;
    // Reopening is left to the read, which can say what is wrong.
    const Lease lease(*this);
    const int descriptor = descriptor_;
    for (std::uint64_t done = 0; descriptor >= 0 && done < size_bytes; done += hint_bytes) {
        posix_fadvise(descriptor, static_cast<off_t>(offset + done),
                      static_cast<off_t>(std::min(hint_bytes, size_bytes - done)),
                      POSIX_FADV_WILLNEED);
    }
}

void FileSource::require(std::uint64_t offset, std::uint64_t size_bytes) const {
    const std::uint64_t end = offset + std::min(size_bytes, UINT64_MAX - offset);
    if (size_bytes > 0 && end > known_bytes_ && end > this->size_bytes()) fail_short(end);
}

std::uint64_t FileSource::size_bytes() const {
    const Lease lease(*this);
    const std::optional<FileStamp> stamp = FileStamp::of(lease.descriptor());
    if (!stamp) fail_system(errno, path_);
    known_bytes_ = stamp->size_bytes;
    return stamp->size_bytes;
}

std::uint64_t FileSource::skip_threshold_bytes() const {
    if (skip_threshold_bytes_ == 0) static_cast<void>(Lease(*this).descriptor());
    return skip_threshold_bytes_;
}

void FileSource::fail_short(std::uint64_t end) const {
    const std::uint64_t present = std::min(size_bytes(), end - 1);
    throw CorruptFileError(concat(path_, " is truncated: it has ", present, " bytes, and at least ",
                                  end - present, " more are missing"));
}

}  // namespace hyperslab
