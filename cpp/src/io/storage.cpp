#include "io/storage.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <vector>

#include "hyperslab/error.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

std::atomic<std::uint64_t> last_id{0};

std::int64_t now_ns() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

struct Storage::Watch {
    std::string path;
    FileStamp stamp;  ///< under `fork_lock`
    ChangeJudge harmless;
    std::atomic<std::int64_t> fastest_check_ns{INT64_MAX};
    std::atomic<std::uint64_t> checks{0};
};

Storage::Storage(std::string name, std::shared_ptr<const FileSystem> file_system,
                 std::size_t cache_bytes)
    : name_(std::move(name)),
      file_system_(std::move(file_system)),
      id_(++last_id),
      cache_(cache_bytes) {}

std::shared_ptr<Storage> Storage::within(const std::shared_ptr<Storage>& series, std::string name) {
    std::shared_ptr<Storage> member = beside(series, std::move(name));
    member->file_system_ = series->file_system_;
    member->is_step_ = true;
    return member;
}

std::shared_ptr<Storage> Storage::beside(const std::shared_ptr<Storage>& owner, std::string name) {
    auto member = std::make_shared<Storage>(std::move(name), owner->file_system_of_others(), 0);
    member->owner_ = owner;
    const std::scoped_lock lock(fork_lock());
    owner->check_open();
    owner->members_.emplace(member->id_, member);
    return member;
}

Storage::~Storage() {
    if (!owner_) return;
    const std::scoped_lock lock(fork_lock());
    owner_->members_.erase(id_);
}

std::shared_ptr<const FileSource> Storage::file_in(const FileSystem& files,
                                                   const std::string& path) {
    const std::scoped_lock lock(fork_lock());
    check_open();
    std::shared_ptr<const FileSource>& file = files_[path];
    if (!file) file = files.open(path);
    return file;
}

std::uint64_t Storage::read_around(const std::shared_ptr<const Source>& source,
                                   std::uint64_t offset, MutableBytesView out) {
    const RequestLimits limits = source->limits();
    if (limits.concurrency == 0 || out.size() >= limits.skip_bytes / 2) {
        source->read(offset, out);
        return out.size();
    }
    source->require(offset, out.size());
    std::uint64_t fetched_bytes = 0;
    while (!out.empty()) {
        const std::uint64_t skipped = offset % limits.skip_bytes;
        const std::uint64_t first = offset - skipped;
        const BlockCache::Key key{source, first, limits.skip_bytes, 0, generation_.load()};
        std::shared_ptr<const Buffer> around = cache().find(key);
        if (!around || around->size() <= skipped) {
            const std::uint64_t end = std::max(source->size_bytes(), offset + 1);
            around = std::make_shared<const Buffer>(std::min(limits.skip_bytes, end - first));
            source->read(first, around->view());
            fetched_bytes += around->size();
            cache().insert(key, around);
        }
        const std::size_t count = std::min(out.size(), around->size() - skipped);
        std::copy_n(around->data() + skipped, count, out.data());
        out = out.subspan(count);
        offset += count;
    }
    return fetched_bytes;
}

void Storage::watch(std::string path, const FileStamp& stamp, ChangeJudge harmless) {
    auto watch = std::make_shared<Watch>();
    watch->path = std::move(path);
    watch->stamp = stamp;
    watch->harmless = std::move(harmless);
    const std::scoped_lock lock(fork_lock());
    watch_.swap(watch);
    next_check_ns_ = 0;
}

FileStamp Storage::watched_stamp() const {
    const std::scoped_lock lock(fork_lock());
    return watch_ ? watch_->stamp : FileStamp{};
}

void Storage::check_unchanged() {
    if (marked_changed_) {
        throw CorruptFileError(concat(name_, " was changed while it was open; open it again"));
    }
    const std::int64_t start_ns = now_ns();
    if (start_ns < next_check_ns_.load(std::memory_order_relaxed)) return;
    std::unique_lock lock(fork_lock());
    const std::shared_ptr<Watch> watch = watch_;
    if (!watch) return;
    const FileStamp before = watch->stamp;
    lock.unlock();

    // A deleted file is no danger: open descriptors still give its bytes, and others fail.
    file_system_->forget_stamps();
    const std::optional<FileStamp> now = file_system_->stamp(watch->path);
    const std::int64_t check_ns = std::min(now_ns() - start_ns, watch->fastest_check_ns.load());
    watch->fastest_check_ns = check_ns;
    if (now && *now != before) {
        if (!watch->harmless || !watch->harmless(before, *now)) {
            throw CorruptFileError(concat(
                name_,
                now->size_bytes < before.size_bytes ? " was truncated or" : " was changed or",
                " replaced while it was open; open it again"));
        }
        lock.lock();
        watch->stamp = *now;
    }
    // Too soon for anyone to rewrite a file in between, yet a small share of a loop of tiny reads.
    std::int64_t pause_ns = 40 * check_ns;
    // The first timings may all be slow by chance, and a local file is rewritten in a millisecond.
    if (++watch->checks < 3 && file_system_ == local_file_system()) {
        pause_ns = std::min<std::int64_t>(pause_ns, 100'000);
    }
    next_check_ns_ = start_ns + pause_ns;
}

void Storage::close() {
    std::map<std::string, std::shared_ptr<const FileSource>> files;
    std::map<std::uint64_t, std::weak_ptr<Storage>> members;
    std::shared_ptr<Watch> watch;
    {
        const std::scoped_lock lock(fork_lock());
        closed_ = true;
        files.swap(files_);
        members.swap(members_);
        watch.swap(watch_);
    }
    for (const auto& [id, weak] : members) {
        if (const auto member = weak.lock()) member->close();
    }
    for (const auto& [path, file] : files) file->close();
    cache_.clear();
}

void Storage::check_open() const {
    if (closed_) throw std::invalid_argument(concat(name_, " is closed"));
}

}  // namespace hyperslab
