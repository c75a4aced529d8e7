#include "io/local_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "hyperslab/error.hpp"
#include "system/calls.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

/// O_NONBLOCK, since opening a pipe would otherwise wait for a writer.
constexpr int read_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

std::atomic<std::size_t> lent_descriptors{0};

std::size_t descriptor_budget() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 4, 4, 1024);
}

/// A request costs as much as copying two pages locally, but a round trip on these file systems.
bool is_remote(int descriptor) {
    constexpr std::uint32_t remote_types[] = {
        0x0BD00BD0,  // Lustre
        0x47504653,  // GPFS
        0x19830326,  // BeeGFS
        0x6969,      // NFS
        0x00C36400,  // CephFS
        0xAAD7AAEA,  // PanFS
        0xFF534D42,  // CIFS
        0xFE534D42,  // SMB2
        0x65735546,  // FUSE
        0x3E3F,      // Cray DVS
        0x18031977,  // WekaFS
    };
    struct statfs system{};
    return fstatfs(descriptor, &system) == 0 &&
           std::ranges::count(remote_types, static_cast<std::uint32_t>(system.f_type)) > 0;
}

FileStamp to_stamp(const struct stat& status) {
    // Unsigned, since a file can carry any date.
    const std::uint64_t modified_ns =
        static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1000000000 +
        static_cast<std::uint64_t>(status.st_mtim.tv_nsec);
    return {status.st_dev, status.st_ino,           static_cast<std::uint64_t>(status.st_size),
            modified_ns,   S_ISDIR(status.st_mode), S_ISREG(status.st_mode)};
}

std::optional<FileStamp> stamp_of(int descriptor) {
    struct stat status{};
    return fstat(descriptor, &status) == 0 ? std::optional(to_stamp(status)) : std::nullopt;
}

class LocalFileSystem final : public FileSystem {
   public:
    [[nodiscard]] std::shared_ptr<const FileSource> open(const std::string& path) const override {
        return std::make_shared<LocalFile>(path);
    }
    [[nodiscard]] std::optional<FileStamp> stamp(const std::string& path) const override {
        struct stat status{};
        return stat(path.c_str(), &status) == 0 ? std::optional(to_stamp(status)) : std::nullopt;
    }
    [[nodiscard]] std::string real_path(const std::string& path) const override {
        char real[PATH_MAX];
        return realpath(path.c_str(), real) != nullptr ? real : path;
    }
};

}  // namespace

/// Keeps the descriptor open for its lifetime.
class LocalFile::Lease {
   public:
    explicit Lease(const LocalFile& file) : file_(file) { ++file_.leases_; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
        if (--file_.leases_ == 0 && file_.closed_) file_.close();
    }

    [[nodiscard]] int descriptor() const {
        if (file_.closed_) throw std::invalid_argument(concat(file_.path(), " is closed"));
        const int open = file_.descriptor_;
        return open >= 0 ? open : file_.open();
    }

   private:
    const LocalFile& file_;
};

LocalFile::OpenList& LocalFile::open_files() {
    // Never destroyed: files may outlive static destructors.
    static auto* const files = new OpenList;
    return *files;
}

int LocalFile::detach_if_idle() const {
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

void LocalFile::shrink_open_files(std::size_t at_most) {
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

std::size_t LocalFile::lend_descriptors(std::size_t wanted) {
    const std::size_t budget = descriptor_budget();
    const std::size_t lent = lent_descriptors = std::min(wanted, budget / 2);
    shrink_open_files(budget - lent);
    return lent;
}

int LocalFile::open() const {
    const std::size_t budget = descriptor_budget();
    shrink_open_files(budget - std::min<std::size_t>(lent_descriptors, budget / 2) - 1);
    const auto try_open = [&] { return ::open(path().c_str(), read_flags); };
    int descriptor = try_open();
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE)) {
        shrink_open_files(0);
        descriptor = try_open();
    }
    if (descriptor < 0) {
        const int code = errno;
        if (code == ENOENT || code == ENOTDIR) fail_missing();
        fail_system(code, path());
    }
    const std::optional<FileStamp> stamp = stamp_of(descriptor);
    if (!stamp || !stamp->regular) {
        ::close(descriptor);
        throw CorruptFileError(concat(path(), " is not a regular file"));
    }
    is_remote_ = is_remote(descriptor);

    std::unique_lock lock(fork_lock());
    if (!first_opened_) first_opened_ = stamp;
    const int opened_meanwhile = descriptor_;
    if (opened_meanwhile < 0 && first_opened_->same_file(*stamp)) {
        in_open_files_ = open_files().insert(open_files().end(), this);
        descriptor_ = descriptor;
        return descriptor;
    }
    lock.unlock();
    ::close(descriptor);
    if (opened_meanwhile >= 0) return opened_meanwhile;
    throw CorruptFileError(concat(path(), " was replaced while it was open; open it again"));
}

void LocalFile::close() const {
    closed_ = true;
    std::unique_lock lock(fork_lock());
    const int descriptor = detach_if_idle();
    lock.unlock();
    if (descriptor >= 0) ::close(descriptor);
}

void LocalFile::read(std::uint64_t offset, MutableBytesView out) const {
    if (out.empty()) return;
    if (offset > INT64_MAX - out.size()) fail_short(size_bytes(), UINT64_MAX);
    const Lease lease(*this);
    if (!read_fully(lease.descriptor(), offset, out, path()))
        fail_short(size_bytes(), offset + out.size());
}

std::size_t LocalFile::read_cached(std::uint64_t offset, MutableBytesView out) const {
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

void LocalFile::announce(std::uint64_t offset, std::uint64_t size_bytes) const {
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

FileStamp LocalFile::stamp() const {
    const Lease lease(*this);
    const std::optional<FileStamp> stamp = stamp_of(lease.descriptor());
    if (!stamp) fail_system(errno, path());
    return *stamp;
}

RequestLimits LocalFile::limits() const {
    return is_remote_ ? RequestLimits{.skip_bytes = 1 << 20, .request_bytes = 1 << 20}
                      : RequestLimits{};
}

std::shared_ptr<const FileSystem> local_file_system() {
    // Never destroyed, and so without an owner: files may outlive static destructors.
    static const auto* const files = new LocalFileSystem;
    return {std::shared_ptr<void>(), files};
}

LocalFolder::LocalFolder(const std::string& path)
    : descriptor_(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

LocalFolder::~LocalFolder() {
    if (descriptor_ >= 0) close(descriptor_);
}

BytesView LocalFolder::read_start(const std::string& name, MutableBytesView room) const {
    const int file = openat(descriptor_, name.c_str(), read_flags);
    if (file < 0) return {};
    const ssize_t got = pread(file, room.data(), room.size(), 0);
    close(file);
    return room.first(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
}

}  // namespace hyperslab
