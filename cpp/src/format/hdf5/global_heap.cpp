#include "format/hdf5/global_heap.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view global_heap = "a global heap";
constexpr std::size_t max_kept_heap_bytes = 32 << 20;
/// Of a collection and of each object in it.
constexpr std::uint64_t heap_head_bytes = 16;

}  // namespace

Collection::Collection(Metadata& metadata, Address address) {
    Fields head = metadata.signed_at(address, heap_head_bytes, "GCOL", global_heap);
    head.version(1, 1);
    head.skip(3);
    stored_ = metadata.copy(address, head.length(), global_heap);
    Fields fields = metadata.over(stored_, global_heap);
    fields.skip(heap_head_bytes);
    while (fields.remaining() >= heap_head_bytes) {
        Fields object = fields.part(heap_head_bytes, global_heap);
        const std::size_t number = object.u16();
        if (number == 0) break;  // the free space
        object.skip(6);
        const std::uint64_t size_bytes = object.length();
        // Numbers are reused only after the highest has been given out.
        if (number >= objects_.size()) objects_.resize(std::bit_ceil(number + 1));
        objects_[number] = fields.take(size_bytes);
        fields.skip(std::min(-size_bytes % 8, fields.remaining()));
    }
}

Fields Collection::object(const Metadata& metadata, std::uint32_t number,
                          std::string_view what) const {
    if (number >= objects_.size() || objects_[number].data() == nullptr) {
        metadata.damaged(address(), global_heap, concat("has no object ", number));
    }
    const BytesView bytes = objects_[number];
    return metadata.over(bytes, address() + (bytes.data() - stored_.bytes.data()), what);
}

std::shared_ptr<const Collection> GlobalHeap::collection(Metadata& metadata, Address address) {
    if (const auto kept = kept_.find(address); kept != kept_.end()) return kept->second;
    auto collection = std::make_shared<const Collection>(metadata, address);
    if (kept_bytes_ > max_kept_heap_bytes) {
        kept_.clear();
        kept_bytes_ = 0;
    }
    kept_bytes_ += collection->size_bytes();
    return kept_[address] = std::move(collection);
}

}  // namespace hyperslab::hdf5
