#include "format/bp/metadata_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "format/bp/limits.hpp"
#include "system/calls.hpp"
#include "system/threads.hpp"

namespace hyperslab::bp {
namespace {

constexpr std::uint64_t read_ahead_bytes = 2048;
constexpr std::uint64_t piece_bytes = std::uint64_t{2} << 20;

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

DiskFile::DiskFile(const std::string& path, std::shared_ptr<Storage> storage)
    : path_(path),
      storage_(std::move(storage)),
      // Without O_NONBLOCK, a named pipe in a file's place would hang the call.
      descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) {
        if (errno != ENOENT) fail_system(errno, path);
        throw CorruptFileError(concat("the metadata file ", base_name(path), " is missing"));
    }
    stamp_ = FileStamp::of(descriptor_).value_or(FileStamp{});
    if (!stamp_.regular) {
        ::close(descriptor_);
        throw CorruptFileError(concat(base_name(path), " is not a regular file"));
    }
}

DiskFile::~DiskFile() { ::close(descriptor_); }

Buffer DiskFile::read(std::uint64_t offset, std::uint64_t size_bytes, int threads) const {
    if (size_bytes > max_resident_bytes) {
        throw UnsupportedError(concat(base_name(path_), " needs ", size_bytes,
                                      " bytes in memory at once; the limit is ",
                                      max_resident_bytes));
    }
    Buffer buffer(size_bytes);
    const auto read_piece = [&](std::size_t piece) {
        const std::uint64_t first = piece * piece_bytes;
        const auto room = buffer.view().subspan(first, std::min(piece_bytes, size_bytes - first));
        if (!read_fully(descriptor_, offset + first, room, path_)) {
            throw CorruptFileError(concat(base_name(path_), " shrank while it was being read"));
        }
    };
    const std::size_t pieces = (size_bytes + piece_bytes - 1) / piece_bytes;
    if (threads != 1 && pieces > 1) {
        parallel_for(pieces, threads, read_piece);
    } else {
        for (std::size_t piece = 0; piece < pieces; ++piece) read_piece(piece);
    }
    if (storage_) storage_->counters().metadata_bytes += size_bytes;
    return buffer;
}

MetadataFile::MetadataFile(Buffer bytes, std::uint64_t first)
    : bytes_(std::make_shared<Buffer>(std::move(bytes))),
      first_(first),
      end_(first + bytes_->size()) {}

MetadataFile::MetadataFile(std::shared_ptr<const DiskFile> file)
    : disk_(std::move(file)), end_(disk_->stamp().size_bytes) {}

Excerpt::Excerpt(const MetadataFile& file, std::string_view name, std::uint64_t offset,
                 std::uint64_t size_bytes)
    : disk_(file.disk_.get()), name_(name), offset_(offset), size_(size_bytes) {
    if (offset < file.first() || offset > file.end() || size_bytes > file.end() - offset) {
        throw CutShortError(concat(name, " is truncated: it has ", file.end(), " bytes, but ",
                                   size_bytes, " are expected at offset ", offset));
    }
    if (file.in_memory()) held_ = file.bytes().subspan(offset - file.first(), size_bytes);
}

BytesView Excerpt::fetch(std::uint64_t offset, std::uint64_t size_bytes) {
    if (offset > size_ || size_bytes > size_ - offset) {
        throw CorruptFileError(concat(name_, " is damaged: ", size_bytes, " bytes at offset ",
                                      offset, " lie outside a structure of ", size_, " bytes"));
    }
    const std::uint64_t wanted = std::min(size_bytes + read_ahead_bytes, size_ - offset);
    held_ = pages_.emplace_back(disk_->read(offset_ + offset, wanted)).view();
    held_offset_ = offset;
    return held_.first(size_bytes);
}

}  // namespace hyperslab::bp
