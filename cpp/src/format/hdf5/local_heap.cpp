#include "format/hdf5/local_heap.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view name_heap = "a heap of names";

}  // namespace

LocalHeap::LocalHeap(Metadata& metadata, Address address)
    : metadata_(&metadata), address_(address) {
    const std::uint64_t head_bytes = 8 + 2 * metadata.length_bytes() + metadata.address_bytes();
    Fields fields = metadata.signed_at(address, head_bytes, "HEAP", name_heap);
    fields.skip(4);
    size_bytes_ = fields.length();
    fields.length();  // the free list
    names_ = fields.address();
    metadata.require(names_, size_bytes_, name_heap);
}

std::string_view LocalHeap::text(std::uint64_t place) const {
    if (place >= size_bytes_) metadata_->damaged(address_, name_heap, "is too short for a name");
    const std::uint64_t longest = std::min(size_bytes_ - place, max_name_bytes);
    for (std::uint64_t guess = 64;; guess *= 4) {
        const std::uint64_t length = std::min(guess, longest);
        const std::string_view text = metadata_->at(names_ + place, length, name_heap).text(length);
        if (const std::size_t end = text.find('\0'); end != text.npos) return text.substr(0, end);
        if (length == longest) metadata_->damaged(names_ + place, "a name", "has no end");
    }
}

}  // namespace hyperslab::hdf5
