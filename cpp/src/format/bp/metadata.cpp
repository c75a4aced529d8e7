#include "format/bp/metadata.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "format/bp/bp4_runs.hpp"
#include "format/bp/header.hpp"
#include "system/cursor.hpp"
#include "system/threads.hpp"

namespace hyperslab::bp {
namespace {

/// Up to here, reading md.0 in one go beats a small read per writer, step and variable.
constexpr std::uint64_t small_records_bytes = std::uint64_t{16} << 20;
/// How much of the end of md.idx and md.0 is compared to tell a rerun from an append.
constexpr std::uint64_t fingerprint_bytes = 16384;

MetadataFile read_from(const MetadataSource& file, std::uint64_t first, int threads = 1) {
    const std::uint64_t size_bytes = file.stamp().size_bytes;
    first = std::min(first, size_bytes);
    return MetadataFile(file.read(first, size_bytes - first, threads), first);
}

Footer read_footer(const MetadataSource& file) {
    const std::uint64_t size = file.stamp().size_bytes;
    const std::uint64_t tail = std::min<std::uint64_t>(size, footer_bytes);
    return parse_footer(file.read(size - tail, tail).view(), size);
}

/// The last bytes of a file, as far as it was loaded.
class Fingerprint {
   public:
    Fingerprint() = default;
    Fingerprint(const FileSystem& files, std::string path, const MetadataFile& loaded)
        : path_(std::move(path)),
          offset_(loaded.end() - std::min(loaded.end(), fingerprint_bytes)) {
        const std::uint64_t size_bytes = loaded.end() - offset_;
        if (loaded.in_memory() && loaded.first() <= offset_) {
            bytes_.assign(loaded.bytes().end() - static_cast<std::ptrdiff_t>(size_bytes),
                          loaded.bytes().end());
        } else {
            const Buffer tail = MetadataSource(files, path_).read(offset_, size_bytes);
            bytes_.assign(tail.view().begin(), tail.view().end());
        }
    }

    [[nodiscard]] std::uint64_t end() const { return offset_ + bytes_.size(); }
    /// The byte at `ignored` may differ.
    [[nodiscard]] bool still_holds(const FileSystem& files,
                                   std::uint64_t ignored = UINT64_MAX) const {
        const Buffer now = MetadataSource(files, path_).read(offset_, bytes_.size());
        if (ignored >= offset_ && ignored < end())
            now.view()[ignored - offset_] = bytes_[ignored - offset_];
        return std::ranges::equal(now.view(), bytes_);
    }

   private:
    std::string path_;
    std::uint64_t offset_ = 0;
    Bytes bytes_;
};

/// Whether the files of a BP4 or BP5 dataset were only appended to.
struct FolderContinues {
    const FileSystem* files;
    std::string path;
    Header header{};
    Fingerprint index{};
    Fingerprint records{};

    bool operator()(const FileStamp& now) const {
        if (index.end() == 0) return true;
        const std::size_t flag = active_flag_offset(header.version);
        // A rerun can give the very same metadata. Nothing else rewrites a closed index.
        if (!header.writer_active && now.size_bytes == index.end() &&
            MetadataSource(*files, path + "/md.idx").read(flag, 1).view()[0] == std::byte{0}) {
            return false;
        }
        return index.still_holds(*files, flag) && records.still_holds(*files);
    }
};

/// A writer makes its files one after the other, and nothing in them counts before the index does.
void check_begun(const FileSystem& files, const std::string& path) {
    const auto size_of = [&](const char* name) {
        return files.stamp(path + name).value_or(FileStamp{}).size_bytes;
    };
    if (size_of("/md.idx") <= index_header_bytes && size_of("/md.0") <= index_header_bytes) {
        throw UnfinishedError(
            "its metadata is missing or incomplete: its writer has only begun, or was killed");
    }
}

Metadata read_bp3(const MetadataSource& file) {
    return {3, {}, read_from(file, read_footer(file).offsets.groups), {}};
}

using Sets = std::map<std::pair<std::string, std::uint32_t>, BytesView>;

/// The sets of each entry, by its name and its place among the entries of that name.
Sets sets_of(const Metadata& bp3) {
    const Footer footer = parse_footer(bp3.records.bytes(), bp3.records.end());
    Sets sets;
    std::map<std::string, std::uint32_t> seen;
    Indices(footer.header, bp3, footer.offsets).for_each_variable([&](const IndexEntry& entry) {
        sets[{entry.name, seen[entry.name]++}] = Cursor(entry.sets).take(entry.sets.remaining());
    });
    return sets;
}

/// Whether a BP3 file, which is written anew for each step, still lists the blocks that it had.
bool file_continues(const FileSystem& files, const std::string& path, const Metadata& loaded) {
    const Metadata current = read_bp3(MetadataSource(files, path));
    Sets now = sets_of(current);
    return std::ranges::all_of(sets_of(loaded), [&](const auto& entry) {
        const BytesView sets = now[entry.first];
        return std::ranges::equal(sets.first(std::min(sets.size(), entry.second.size())),
                                  entry.second);
    });
}

}  // namespace

void Metadata::update(Metadata later) {
    const MetadataFile later_header = std::exchange(later.header, {});
    if (later.index.first() == 0) {
        *this = std::move(later);
    } else {
        index.update(later.index);
        descriptors.update(later.descriptors);
        if (later.records.in_memory()) {
            records.update(later.records);
        } else {
            records = std::move(later.records);
        }
    }
    if (later_header.end() > 0) index.update(later_header);
}

Metadata MetadataLoader::load(const Metadata& held, bool in_memory) {
    const FileSystem& files = storage_->file_system();
    if (continues_) files.forget_stamps();
    const bool folder = files.stamp(path_).value_or(FileStamp{}).directory;
    const std::string watched = folder ? path_ + "/md.idx" : path_;
    if (continues_ && !continues_(files.stamp(watched).value_or(FileStamp{}))) {
        throw CorruptFileError(
            concat(storage_->name(), " was replaced or cut back while it was open; open it again"));
    }
    Metadata metadata =
        with_context([&] { return storage_->name(); },
                     [&] { return folder ? load_folder(held, in_memory) : load_file(); });
    continues_ = [loaded = stamp_, check = std::move(continues_)](const FileStamp& now) {
        try {
            return now == loaded || (now.same_file(loaded) && check(now));
        } catch (const Error&) {
            return false;
        }
    };
    storage_->watch(watched, stamp_, [check = continues_](const FileStamp&, const FileStamp& now) {
        return check(now);
    });
    return metadata;
}

Metadata MetadataLoader::load_folder(const Metadata& held, bool in_memory) try {
    const FileSystem& files = storage_->file_system();
    // The index first: a writer extends it last, so the other files then hold all that it lists.
    const MetadataSource index(files, path_ + "/md.idx", storage_);
    Metadata metadata;
    const bool is_first = held.index.end() == 0;
    Buffer header(std::min<std::uint64_t>(index.stamp().size_bytes, index_header_bytes));
    // One request serves the first load, unless a writer is at work meanwhile.
    metadata.index =
        MetadataFile(index.read(0, is_first ? index.stamp().size_bytes : header.size()));
    std::ranges::copy(metadata.index.bytes().first(header.size()), header.data());
    metadata.header = MetadataFile(std::move(header));
    // A header that says "closed" must go with the whole index, so the size is taken after it.
    const MetadataSource latest = metadata.header.end() > 0 ? index.restamped() : index;
    if (!is_first || latest.stamp() != index.stamp()) {
        metadata.index = read_from(latest, held.index.end());
    }
    FolderContinues continues{&files, path_};
    if (metadata.index.end() == 0) {
        metadata.version = files.stamp(path_ + "/mmd.0") ? 5 : 4;
    } else {
        continues.header = parse_index_header(metadata.header.bytes());
        metadata.version = continues.header.version;
        const auto records =
            std::make_shared<const MetadataSource>(files, path_ + "/md.0", storage_);
        in_memory |=
            records->stamp().size_bytes <= small_records_bytes || records->concurrency() > 0;
        parallel_for(metadata.version == 5 ? 2 : 1, std::max(records->concurrency(), 1),
                     [&](std::size_t part) {
                         if (part == 0) {
                             metadata.records =
                                 in_memory ? read_from(*records, held.records.end(), threads_)
                                           : MetadataFile(records);
                         } else {
                             metadata.descriptors = read_from({files, path_ + "/mmd.0", storage_},
                                                              held.descriptors.end());
                         }
                     });
        continues.index = {files, path_ + "/md.idx", metadata.index};
        continues.records = {files, path_ + "/md.0", metadata.records};
    }
    stamp_ = latest.stamp();
    continues_ = std::move(continues);
    return metadata;
} catch (const CorruptFileError&) {
    check_begun(storage_->file_system(), path_);
    throw;
}

Metadata MetadataLoader::load_file() {
    const MetadataSource file(storage_->file_system(), path_, storage_);
    Metadata metadata = read_bp3(file);
    stamp_ = file.stamp();
    continues_ = [files = &storage_->file_system(), path = path_, metadata](const FileStamp&) {
        return file_continues(*files, path, metadata);
    };
    return metadata;
}

Bytes serialize(const Metadata& metadata) {
    const auto files = {&metadata.index, &metadata.descriptors, &metadata.records,
                        &metadata.header};
    std::size_t size_bytes = 8;
    for (const MetadataFile* file : files) {
        if (!file->in_memory()) throw std::invalid_argument("the metadata is not in memory");
        size_bytes += 16 + file->bytes().size();
    }
    Bytes out(size_bytes);
    std::byte* next = out.data();
    const auto append_number = [&next](std::uint64_t number) {
        next = std::ranges::copy(std::as_bytes(std::span(&number, 1)), next).out;
    };
    append_number(static_cast<std::uint64_t>(metadata.version));
    for (const MetadataFile* file : files) {
        append_number(file->first());
        append_number(file->bytes().size());
        next = std::ranges::copy(file->bytes(), next).out;
    }
    return out;
}

Metadata deserialize(BytesView bytes) {
    Cursor cursor(bytes, "serialised metadata", std::endian::native);
    Metadata metadata;
    metadata.version = static_cast<int>(cursor.u64());
    for (MetadataFile* file :
         {&metadata.index, &metadata.descriptors, &metadata.records, &metadata.header}) {
        const std::uint64_t first = cursor.u64();
        const BytesView content = cursor.take(cursor.u64());
        Buffer buffer(content.size());
        std::ranges::copy(content, buffer.data());
        *file = MetadataFile(std::move(buffer), first);
    }
    return metadata;
}

}  // namespace hyperslab::bp
