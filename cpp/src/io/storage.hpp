#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "io/block_cache.hpp"
#include "io/local_file.hpp"

namespace hyperslab {

struct Counters {
    std::atomic<std::uint64_t> requests{0};        ///< positional reads of array data
    std::atomic<std::uint64_t> bytes_read{0};      ///< by those requests
    std::atomic<std::uint64_t> blocks_decoded{0};  ///< whole, or from their first section on
    std::atomic<std::uint64_t> sections_decoded{0};
    std::atomic<std::uint64_t> cache_hits{0};
    std::atomic<std::uint64_t> metadata_bytes{0};  ///< read from files by this process
    std::atomic<std::uint64_t> tables_built{0};
};

/// What the arrays of one open file share: subfiles, decoded blocks and counters. Thread-safe.
class Storage {
   public:
    /// `name` is the path as the user gave it, for messages.
    explicit Storage(std::string name,
                     std::shared_ptr<const FileSystem> file_system = local_file_system(),
                     std::size_t cache_bytes = BlockCache::default_bytes);
    /// For one file of a series. It shares the cache and the counters of `series`, and closes with
    /// it.
    static std::shared_ptr<Storage> within(const std::shared_ptr<Storage>& series,
                                           std::string name);
    /// The same for a file that `owner`'s names, such as a virtual source.
    static std::shared_ptr<Storage> beside(const std::shared_ptr<Storage>& owner, std::string name);
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    ~Storage();

    [[nodiscard]] const std::string& name() const { return name_; }
    /// Unique in this process.
    [[nodiscard]] std::uint64_t id() const { return id_; }
    [[nodiscard]] const FileSystem& file_system() const { return *file_system_; }
    /// Null unless it was made `within` one.
    [[nodiscard]] std::shared_ptr<Storage> series() const { return is_step_ ? owner_ : nullptr; }
    /// Where the files are that this one names.
    [[nodiscard]] std::shared_ptr<const FileSystem> file_system_of_others() const {
        return file_system_->is_one_file() ? local_file_system() : file_system_;
    }
    /// Another folder in which the files that this one names may be. Set it before any use.
    void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
    [[nodiscard]] const std::string& prefix() const { return prefix_; }
    Counters& counters() { return owner_ ? owner_->counters() : counters_; }
    BlockCache& cache() { return owner_ ? owner_->cache() : cache_; }

    /// One source serves all calls with this path, until `close`.
    std::shared_ptr<const FileSource> file(const std::string& path) {
        return file_in(*file_system_, path);
    }
    /// The same for a file that this one names.
    std::shared_ptr<const FileSource> other_file(const std::string& path) {
        return file_in(*file_system_of_others(), path);
    }
    /// For one of many small reads in a row. Where requests take long, this fetches the bytes
    /// around it too, into the cache. Returns how many bytes it has fetched.
    std::uint64_t read_around(const std::shared_ptr<const Source>& source, std::uint64_t offset,
                              MutableBytesView out);
    /// The same, counted as metadata.
    void read_metadata(const std::shared_ptr<const Source>& source, std::uint64_t offset,
                       MutableBytesView out) {
        counters().metadata_bytes += read_around(source, offset, out);
    }
    /// A writer may have added to what `read_around` has kept.
    void forget_bytes_around() { ++generation_; }

    /// Told the stamps before and after a change; says whether block tables are still right.
    using ChangeJudge = std::function<bool(const FileStamp& before, const FileStamp& now)>;
    /// Makes reads fail once `path` differs from `stamp` in a way that `harmless` rejects, rather
    /// than return a new file's bytes under old metadata. Replaces the previous watch.
    void watch(std::string path, const FileStamp& stamp, ChangeJudge harmless);
    /// That of the watched file, as it was last seen.
    [[nodiscard]] FileStamp watched_stamp() const;
    /// Throws CorruptFileError if the watched file changed. Cheap enough for every read.
    void check_unchanged();
    /// For a change that the file system does not show yet, since its writer still buffers it.
    void mark_changed() { marked_changed_ = true; }

    /// Frees descriptors and cache. Running reads finish or throw; later ones throw.
    void close();
    /// Throws std::invalid_argument after `close`.
    void check_open() const;

   private:
    struct Watch;
    std::shared_ptr<const FileSource> file_in(const FileSystem& files, const std::string& path);

    std::string name_;
    std::string prefix_;
    std::shared_ptr<const FileSystem> file_system_;
    std::uint64_t id_;
    std::shared_ptr<Storage> owner_;
    bool is_step_ = false;
    std::map<std::uint64_t, std::weak_ptr<Storage>> members_;  ///< by id, under `fork_lock`
    Counters counters_;
    BlockCache cache_;
    std::map<std::string, std::shared_ptr<const FileSource>> files_;
    std::shared_ptr<Watch> watch_;
    std::atomic<std::size_t> generation_{0};
    std::atomic<std::int64_t> next_check_ns_{0};
    std::atomic<bool> marked_changed_{false};
    std::atomic<bool> closed_{false};
};

}  // namespace hyperslab
