#include "format/hdf5/pages.hpp"

#include <algorithm>
#include <bit>

namespace hyperslab::hdf5 {

Pages::Pages(const Source& file)
    : file_(&file),
      file_bytes_(file.size_bytes()),
      sets_(std::min(max_sets, std::bit_ceil(file_bytes_ / page_bytes / Set().size() + 1))) {}

std::uint64_t Pages::length_of(std::uint64_t number) const {
    return std::min(page_bytes, file_bytes_ - number * page_bytes);
}

Pages::Slot& Pages::slot_for(std::uint64_t number) {
    Set& set = sets_[number & (sets_.size() - 1)];
    auto slot = std::ranges::find(set, number, &Slot::number);
    if (slot == set.end()) {
        slot = std::ranges::min_element(set, {}, &Slot::last_use);
        slot->number = no_page;
        if (slot->bytes.size() == 0) slot->bytes = Buffer(page_bytes);
    }
    slot->last_use = ++clock_;
    return *slot;
}

const std::byte* Pages::page(std::uint64_t number) {
    last_ = nullptr;
    Slot& slot = slot_for(number);
    if (slot.number == no_page) {
        file_->read(number * page_bytes, slot.bytes.view().first(length_of(number)));
        ++pages_read_;
        slot.number = number;
    }
    last_number_ = number;
    return last_ = slot.bytes.data();
}

void Pages::read(std::uint64_t offset, MutableBytesView out) {
    if (out.size() > 4 * page_bytes) {
        pages_read_ += out.size() / page_bytes;
        return file_->read(offset, out);
    }
    while (!out.empty()) {
        const std::uint64_t length = std::min(out.size(), page_bytes - offset % page_bytes);
        std::copy_n(page(offset / page_bytes) + offset % page_bytes, length, out.data());
        out = out.subspan(length);
        offset += length;
    }
}

BytesView Pages::look_up(std::uint64_t offset, std::uint64_t size_bytes) {
    if (size_bytes == 0) return {};
    if (offset % page_bytes + size_bytes <= page_bytes) {
        return {page(offset / page_bytes) + offset % page_bytes, size_bytes};
    }
    joined_.resize(size_bytes);
    read(offset, joined_);
    return joined_;
}

}  // namespace hyperslab::hdf5
