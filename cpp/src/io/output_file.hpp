#pragma once

#include <cstdint>
#include <string>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// A local file that is written by position, and made if it is missing. All throws SystemError.
class OutputFile {
   public:
    explicit OutputFile(std::string path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    [[nodiscard]] std::uint64_t size_bytes() const;
    void write(std::uint64_t offset, BytesView bytes) const;
    /// Does nothing to a file that is no longer than that.
    void cut_to(std::uint64_t end) const;
    /// Returns once all that was written is on the disk.
    void sync() const;
    /// A network file system may report only now that it could not store something.
    void close();

   private:
    std::string path_;
    int descriptor_;
};

/// Returns once a file, or the names in a folder, are on the disk.
void sync_path(const std::string& path);

}  // namespace hyperslab
