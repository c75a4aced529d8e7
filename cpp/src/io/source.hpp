// Bytes that can be read by position, from any number of threads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// How a source is best read. The defaults suit a local disk.
struct RequestLimits {
    /// A stretch this short is cheaper to read and drop than to skip with another request.
    std::uint64_t skip_bytes = 8 << 10;
    /// Neighbouring blocks are fetched together up to this size.
    std::uint64_t request_bytes = 256 << 10;
    /// How many requests to keep waiting for at once. With 0, each thread of a read makes its own.
    int concurrency = 0;
};

class Source {
   public:
    Source() = default;
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    /// Fills all of `out`, or throws CorruptFileError that names the file and the missing bytes.
    virtual void read(std::uint64_t offset, MutableBytesView out) const = 0;
    /// Reads as far as it can without waiting for a disk, and returns how many bytes that was. A
    /// source that cannot tell reads them all.
    [[nodiscard]] virtual std::size_t read_cached(std::uint64_t offset,
                                                  MutableBytesView out) const {
        read(offset, out);
        return out.size();
    }
    /// A hint that these bytes will be read soon. Never throws.
    virtual void announce(std::uint64_t /*offset*/, std::uint64_t /*size_bytes*/) const {}
    /// Throws what `read` would if these bytes are not there, without reading them.
    virtual void require(std::uint64_t offset, std::uint64_t size_bytes) const = 0;
    /// The present size.
    [[nodiscard]] virtual std::uint64_t size_bytes() const = 0;
    /// In its file system; empty for bytes in memory.
    [[nodiscard]] virtual const std::string& path() const = 0;
    /// Does no I/O, so a file may not know its own until it has been used.
    [[nodiscard]] virtual RequestLimits limits() const { return {}; }
};

/// Bytes in memory, such as values that a format keeps in its metadata.
std::shared_ptr<const Source> memory_source(Bytes bytes);
/// The same without a copy. `owner` keeps `bytes` alive.
std::shared_ptr<const Source> memory_source(BytesView bytes, std::shared_ptr<const void> owner);

}  // namespace hyperslab
