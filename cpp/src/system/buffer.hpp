#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Heap bytes that, unlike a vector's, are not cleared first.
class Buffer {
   public:
    Buffer() = default;
    explicit Buffer(std::size_t size_bytes);

    [[nodiscard]] std::byte* data() const { return data_.get(); }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] MutableBytesView view() const { return {data(), size_}; }
    /// So many bytes at its front. If it has to grow for that, its content is lost.
    MutableBytesView room(std::size_t size_bytes) {
        if (size_bytes > size_) *this = Buffer(size_bytes);
        return view().first(size_bytes);
    }

   private:
    std::unique_ptr<std::byte[]> data_;
    std::size_t size_ = 0;
};

/// Working memory for one scope. Each thread keeps a few small buffers, which stay in its CPU cache
/// and cost no page faults the next time.
class Scratch {
   public:
    explicit Scratch(std::size_t size_bytes);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    /// Frees this thread's.
    static void drop_spares();

    /// It starts a cache line, which suits vectors and the kernel's copy.
    [[nodiscard]] std::byte* data() const {
        return buffer_.data() +
               -reinterpret_cast<std::uintptr_t>(buffer_.data()) % cache_line_bytes;
    }
    [[nodiscard]] MutableBytesView view() const { return {data(), size_}; }

   private:
    Buffer buffer_;
    std::size_t size_;
};

}  // namespace hyperslab
