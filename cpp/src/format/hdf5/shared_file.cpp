#include "format/hdf5/shared_file.hpp"

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <thread>

#include "system/fork_lock.hpp"

namespace hyperslab::hdf5 {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_idle_walkers = 8;

/// The folders that an environment variable lists, and then a dataset's own.
std::vector<fs::path> prefixes_in(const char* variable, const std::string& own,
                                  const fs::path& origin) {
    constexpr std::string_view own_folder = "${ORIGIN}";
    // NOLINTNEXTLINE(concurrency-mt-unsafe): as in HDF5
    const char* value = std::getenv(variable);
    std::vector<fs::path> folders;
    std::istringstream list(std::string(value != nullptr ? value : "") + ":" + own);
    for (std::string folder; std::getline(list, folder, ':');) {
        if (folder.starts_with(own_folder)) folder.replace(0, own_folder.size(), origin);
        if (!folder.empty()) folders.emplace_back(folder);
    }
    return folders;
}

}  // namespace

SharedFile::SharedFile(std::shared_ptr<MetadataSource> source) : source_(std::move(source)) {
    idle_.reserve(max_idle_walkers);
    superblock_ = walk([](Walker& walker) { return walker.metadata().superblock(); });
}

SharedFile::Loan::Loan(const SharedFile& file_) : file(file_) {
    std::unique_lock lock(fork_lock());
    if (file.idle_.empty()) {
        lock.unlock();
        walker = std::make_unique<Walker>(*file.source_);
        return;
    }
    walker = std::move(file.idle_.back());
    file.idle_.pop_back();
}

SharedFile::Loan::~Loan() {
    const std::scoped_lock lock(fork_lock());
    if (file.idle_.size() < max_idle_walkers) file.idle_.push_back(std::move(walker));
}

void SharedFile::forget() const {
    std::vector<std::unique_ptr<Walker>> dropped;
    dropped.reserve(max_idle_walkers);
    const std::scoped_lock lock(fork_lock());
    dropped.swap(idle_);
}

bool SharedFile::may_try_again(int attempt) const {
    constexpr int max_attempts = 8;
    if (!superblock_.open_for_swmr || attempt == max_attempts) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100) * (1 << attempt));
    source_->look_again();
    forget();
    return true;
}

std::optional<std::string> SharedFile::locate(const std::string& name, Named kind) const {
    const FileSystem& files = *storage()->file_system_of_others();
    const bool is_local = &files == local_file_system().get();
    const fs::path given(name);
    const fs::path folder = fs::path(source_->path()).parent_path();
    std::error_code ignored;
    const fs::path working = fs::current_path(ignored);

    std::vector<fs::path> folders;
    if (is_local) {
        constexpr const char* variables[] = {"HDF5_VDS_PREFIX", "HDF5_EXT_PREFIX",
                                             "HDF5_EXTFILE_PREFIX"};
        folders = prefixes_in(variables[static_cast<int>(kind)], storage()->prefix(), folder);
        if (kind == Named::external_storage) {
            folders.push_back(working);
        } else if (const fs::path opened_as = working / storage()->name();
                   source_->real_path(opened_as) == source_->path()) {
            folders.push_back(opened_as.parent_path());  // which may hold a symbolic link
            folders.push_back(working);
        }
    }
    folders.push_back(folder);
    if (is_local) folders.push_back(working);

    std::vector<fs::path> candidates;
    if (given.is_absolute()) candidates.push_back(given);
    for (const fs::path& each : folders) {
        const fs::path path = each / (given.is_absolute() ? given.filename() : given);
        candidates.push_back(is_local ? working / path : path.lexically_normal());
    }
    for (const fs::path& path : candidates) {
        const std::optional<FileStamp> stamp = source_->stamp_of(path);
        if (stamp && stamp->regular) return path;
    }
    return std::nullopt;
}

}  // namespace hyperslab::hdf5
