#include "format/bp/metadata_file.hpp"

#include <algorithm>

#include "format/bp/limits.hpp"
#include "system/threads.hpp"

namespace hyperslab::bp {
namespace {

constexpr std::uint64_t read_ahead_bytes = 2048;
constexpr std::uint64_t stretch_bytes = std::uint64_t{2} << 20;

}  // namespace

Buffer MetadataSource::read(std::uint64_t offset, std::uint64_t size_bytes, int threads) const {
    if (size_bytes > max_resident_bytes) {
        throw UnsupportedError(concat(file_->path(), " needs ", size_bytes,
                                      " bytes in memory at once; the limit is ",
                                      max_resident_bytes));
    }
    Buffer buffer(size_bytes);
    parallel_for((size_bytes + stretch_bytes - 1) / stretch_bytes,
                 concurrency() > 0 ? concurrency() : threads, [&](std::size_t stretch) {
                     const std::uint64_t first = stretch * stretch_bytes;
                     file_->read(
                         offset + first,
                         buffer.view().subspan(first, std::min(stretch_bytes, size_bytes - first)));
                 });
    if (counted_) counted_->counters().metadata_bytes += size_bytes;
    return buffer;
}

MetadataFile::MetadataFile(Buffer bytes, std::uint64_t first)
    : bytes_(std::make_shared<Buffer>(std::move(bytes))),
      first_(first),
      end_(first + bytes_->size()) {}

MetadataFile::MetadataFile(std::shared_ptr<const MetadataSource> file)
    : disk_(std::move(file)), end_(disk_->stamp().size_bytes) {}

void MetadataFile::update(const MetadataFile& later) {
    if (!in_memory() || later.first_ < first_ || later.first_ > end_) {
        throw CorruptFileError("the metadata does not continue what was read; open it again");
    }
    const std::uint64_t end = std::max(end_, later.end_);
    if (!bytes_ || end - first_ > bytes_->size()) {
        // Doubling makes each byte cost the same, however many came before.
        auto larger = std::make_shared<Buffer>(2 * (end - first_));
        std::ranges::copy(bytes(), larger->data());
        bytes_ = std::move(larger);
    }
    std::ranges::copy(later.bytes(), bytes_->data() + (later.first_ - first_));
    end_ = end;
}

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
