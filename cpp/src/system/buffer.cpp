#include "system/buffer.hpp"

#include <sys/mman.h>

#include <array>
#include <utility>

namespace hyperslab {
namespace {

constexpr std::size_t max_spare_bytes = (std::size_t{4} << 20) + 0x10000;

thread_local std::array<Buffer, 4> spares;

}  // namespace

Buffer::Buffer(std::size_t size_bytes) : data_(new std::byte[size_bytes]), size_(size_bytes) {
#ifdef MADV_HUGEPAGE
    // Faulting in small pages costs more than decoding into them.
    if (size_bytes >= 2 * huge_page_bytes) {
        const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(data()) % huge_page_bytes;
        madvise(data() + skipped, (size_bytes - skipped) / huge_page_bytes * huge_page_bytes,
                MADV_HUGEPAGE);
    }
#endif
}

Scratch::Scratch(std::size_t size_bytes) : size_(size_bytes) {
    size_bytes += cache_line_bytes - 1;
    Buffer* best = nullptr;
    for (Buffer& spare : spares) {
        if (spare.data() != nullptr && spare.size() >= size_bytes &&
            (best == nullptr || spare.size() < best->size())) {
            best = &spare;
        }
    }
    // Rounded up, so that blocks of slightly different sizes share a buffer.
    buffer_ = best != nullptr ? std::exchange(*best, Buffer()) : Buffer((size_bytes | 0xFFFF) + 1);
}

void Scratch::drop_spares() { spares = {}; }

Scratch::~Scratch() {
    if (buffer_.size() > max_spare_bytes) return;
    Buffer* smallest = spares.data();
    for (Buffer& spare : spares) {
        if (spare.size() < smallest->size()) smallest = &spare;
    }
    if (smallest->size() < buffer_.size()) *smallest = std::move(buffer_);
}

}  // namespace hyperslab
