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
/// How much of the end of md.0 is compared to tell a rerun from an append.
constexpr std::uint64_t fingerprint_bytes = 16384;

Buffer read_all(const MetadataSource& file, int threads = 1) {
    return file.read(0, file.stamp().size_bytes, threads);
}

Footer read_footer(const MetadataSource& file) {
    const std::uint64_t size = file.stamp().size_bytes;
    const std::uint64_t tail = std::min<std::uint64_t>(size, footer_bytes);
    return parse_footer(file.read(size - tail, tail).view(), size);
}

bool holds(const MetadataSource& file, std::uint64_t offset, BytesView expected) {
    return std::ranges::equal(file.read(offset, expected.size()).view(), expected);
}

/// Whether the files of a BP4 or BP5 dataset were only appended to.
struct FolderContinues {
    const FileSystem* files;
    std::string path;
    MetadataFile index;
    std::uint64_t fingerprint_offset = 0;
    Bytes fingerprint;

    bool operator()(const FileStamp& now) const {
        if (index.end() == 0) return true;
        const Header header = parse_index_header(index.bytes());
        const Buffer current = MetadataSource(*files, path + "/md.idx").read(0, index.end());
        const std::size_t flag = active_flag_offset(header.version);
        // A rerun can give the very same metadata. Nothing else rewrites a closed index.
        const bool closed = !header.writer_active && current.view()[flag] == std::byte{0};
        if (closed && now.size_bytes == index.end()) return false;
        current.view()[flag] = index.bytes()[flag];
        return std::ranges::equal(current.view(), index.bytes()) &&
               holds(MetadataSource(*files, path + "/md.0"), fingerprint_offset, fingerprint);
    }
};

Metadata read_bp3(const MetadataSource& file) {
    const std::uint64_t first = read_footer(file).offsets.groups;
    return {3, {}, MetadataFile(file.read(first, file.stamp().size_bytes - first), first), {}};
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

Metadata MetadataLoader::load(bool in_memory) {
    const FileSystem& files = storage_->file_system();
    if (continues_) files.forget_stamps();
    const bool folder = files.stamp(path_).value_or(FileStamp{}).directory;
    const std::string watched = folder ? path_ + "/md.idx" : path_;
    if (continues_ && !continues_(files.stamp(watched).value_or(FileStamp{}))) {
        throw CorruptFileError(
            concat(storage_->name(), " was replaced or cut back while it was open; open it again"));
    }
    Metadata metadata = with_context([&] { return storage_->name(); },
                                     [&] { return folder ? load_folder(in_memory) : load_file(); });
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

Metadata MetadataLoader::load_folder(bool in_memory) {
    const FileSystem& files = storage_->file_system();
    // The index first: a writer extends it last, so the other files then hold all that it lists.
    const MetadataSource index(files, path_ + "/md.idx", storage_);
    Metadata metadata;
    metadata.index = MetadataFile(read_all(index));
    FolderContinues continues{&files, path_, metadata.index, 0, {}};
    if (metadata.index.end() == 0) {
        metadata.version = files.stamp(path_ + "/mmd.0") ? 5 : 4;
    } else {
        const Header header = parse_index_header(metadata.index.bytes());
        metadata.version = header.version;
        const auto records =
            std::make_shared<const MetadataSource>(files, path_ + "/md.0", storage_);
        const std::uint64_t size = records->stamp().size_bytes;
        in_memory |= size <= small_records_bytes || records->concurrency() > 0;
        parallel_for(header.version == 5 ? 2 : 1, std::max(records->concurrency(), 1),
                     [&](std::size_t part) {
                         if (part == 0) {
                             metadata.records = in_memory
                                                    ? MetadataFile(read_all(*records, threads_))
                                                    : MetadataFile(records);
                         } else {
                             metadata.descriptors =
                                 MetadataFile(read_all({files, path_ + "/mmd.0", storage_}));
                         }
                     });
        continues.fingerprint_offset = size - std::min(size, fingerprint_bytes);
        Excerpt tail(metadata.records, "md.0", continues.fingerprint_offset,
                     size - continues.fingerprint_offset);
        const BytesView fingerprint = tail.all();
        continues.fingerprint.assign(fingerprint.begin(), fingerprint.end());
    }
    stamp_ = index.stamp();
    continues_ = std::move(continues);
    return metadata;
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
    const auto files = {&metadata.index, &metadata.descriptors, &metadata.records};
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
    for (MetadataFile* file : {&metadata.index, &metadata.descriptors, &metadata.records}) {
        const std::uint64_t first = cursor.u64();
        const BytesView content = cursor.take(cursor.u64());
        Buffer buffer(content.size());
        std::ranges::copy(content, buffer.data());
        *file = MetadataFile(std::move(buffer), first);
    }
    return metadata;
}

}  // namespace hyperslab::bp
