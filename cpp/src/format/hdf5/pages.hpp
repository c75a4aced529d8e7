#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "io/source.hpp"
#include "system/buffer.hpp"

namespace hyperslab::hdf5 {

/// A bounded cache over a file's metadata, which HDF5 scatters among the data in pieces of a few
/// hundred bytes. Mapping the file would crash the process if the file shrank. Not thread-safe.
class Pages {
   public:
    static constexpr std::uint64_t page_bytes = 4096;

    /// `file` must outlive it.
    explicit Pages(const Source& file);

    /// Of bytes that the file has. Valid until the next call.
    BytesView view(std::uint64_t offset, std::uint64_t size_bytes) {
        // Most fields follow one on the same page.
        const std::uint64_t within = offset - last_number_ * page_bytes;
        if (last_ != nullptr && within < page_bytes && size_bytes <= page_bytes - within) {
            return {last_ + within, size_bytes};
        }
        return look_up(offset, size_bytes);
    }
    /// A long stretch takes one request, and pushes no page out.
    void read(std::uint64_t offset, MutableBytesView out);

    [[nodiscard]] std::uint64_t file_bytes() const { return file_bytes_; }
    [[nodiscard]] std::uint64_t pages_read() const { return pages_read_; }

   private:
    static constexpr std::uint64_t no_page = UINT64_MAX;
    struct Slot {
        std::uint64_t number = no_page;
        std::uint64_t last_use = 0;
        Buffer bytes;
    };
    using Set = std::array<Slot, 4>;
    static constexpr std::uint64_t max_sets = 256;

    [[nodiscard]] std::uint64_t length_of(std::uint64_t number) const;
    /// The slot that holds the page, or else an emptied one for it.
    Slot& slot_for(std::uint64_t number);
    const std::byte* page(std::uint64_t number);
    BytesView look_up(std::uint64_t offset, std::uint64_t size_bytes);

    const Source* file_;
    std::uint64_t file_bytes_;
    std::vector<Set> sets_;
    std::uint64_t clock_ = 0;
    std::uint64_t pages_read_ = 0;
    std::uint64_t last_number_ = 0;
    const std::byte* last_ = nullptr;
    Bytes joined_;
};

}  // namespace hyperslab::hdf5
