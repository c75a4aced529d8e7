#include "format/hdf5/btree2.hpp"

namespace hyperslab::hdf5 {
namespace {

/// The signature, the version and the type.
constexpr std::uint64_t node_head_bytes = 6;

}  // namespace

BTree2::BTree2(Metadata& metadata, Address address, unsigned type) : metadata_(&metadata) {
    const std::uint64_t size_bytes = 18 + metadata.address_bytes() + metadata.length_bytes();
    Fields fields = metadata.checked_at(address, size_bytes, "BTHD", "a B-tree's header");
    fields.version(0, 0);
    if (fields.u8() != type) fields.damaged("is of the wrong kind");
    const std::uint64_t node_bytes = fields.u32();
    record_bytes_ = fields.u16();
    root_.depth = fields.u16();
    fields.skip(2);  // when nodes split and merge
    root_.address = fields.address();
    root_.records = fields.u16();
    record_count_ = fields.length();
    if (record_count_ > metadata.file_bytes()) fields.damaged("has more records than the file");

    // A pointer counts its child's records, and all below it, in the fewest bytes that can.
    std::uint64_t pointer_bytes = 0;
    for (std::uint64_t max_below = 0; levels_.size() <= root_.depth;) {
        const std::uint64_t fixed_bytes = node_head_bytes + checksum_bytes + pointer_bytes;
        if (record_bytes_ == 0 || node_bytes < fixed_bytes + record_bytes_ + pointer_bytes) {
            fields.damaged("has nodes that hold nothing");
        }
        const std::uint64_t most = (node_bytes - fixed_bytes) / (record_bytes_ + pointer_bytes);
        levels_.push_back({most, pointer_bytes});
        if (levels_.size() > 64) fields.damaged("is impossibly deep");
        max_below = (most + 1) * max_below + most;
        pointer_bytes = metadata.address_bytes() + bytes_to_hold(levels_[0].max_records) +
                        (levels_.size() > 1 ? bytes_to_hold(max_below) : 0);
    }
}

void BTree2::walk(const Skip& skip, const Visit& visit) const {
    Allowance allowance(*metadata_);
    if (root_.records > 0) walk(root_, skip, visit, allowance);
}

bool BTree2::walk(const Node& node, const Skip& skip, const Visit& visit,
                  Allowance& allowance) const {
    constexpr std::string_view what = "a B-tree node";
    const auto [max_records, pointer_bytes] = levels_[node.depth];
    if (node.records > max_records) metadata_->damaged(node.address, what, "has too many records");
    const Address records = node.address + node_head_bytes;
    const Address pointers = records + node.records * record_bytes_;
    const std::uint64_t size_bytes = pointers - node.address + (node.records + 1) * pointer_bytes;
    allowance.spend(node.address, size_bytes, what);
    metadata_->verify(node.address, size_bytes, node.depth > 0 ? "BTIN" : "BTLF", what);

    const auto record = [&](std::uint64_t i) {
        return metadata_->at(records + i * record_bytes_, record_bytes_, "a B-tree's record");
    };
    const auto skipped = [&](std::uint64_t i) { return skip(record(i)); };
    for (std::uint64_t i = 0;; ++i) {
        if (i < node.records && skipped(i)) {
            i = first_failing(i + 1, node.records, skipped);
        }
        if (node.depth > 0) {
            Fields pointer = metadata_->at(pointers + i * pointer_bytes, pointer_bytes, what);
            const Node child{pointer.address(),
                             pointer.number(bytes_to_hold(levels_[0].max_records)), node.depth - 1};
            if (!walk(child, skip, visit, allowance)) return false;
        }
        if (i == node.records) return true;
        if ((node.depth == 0 || !skipped(i)) && !visit(record(i))) return false;
    }
}

}  // namespace hyperslab::hdf5
