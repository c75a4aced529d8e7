#include "format/hdf5/dense_storage.hpp"

#include "format/hdf5/checksum.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr unsigned link_name_index = 5;
constexpr unsigned attribute_name_index = 8;

}  // namespace

std::optional<DenseStorage> DenseStorage::of(Metadata& metadata, Fields info, Message::Type type) {
    info.version(0, 0);
    if ((info.u8() & 1) != 0) info.skip(type == Message::link ? 8 : 2);  // the last order given
    const Address heap = info.address();
    if (heap == no_address) return std::nullopt;
    return DenseStorage(metadata, heap, info.address(), type);
}

DenseStorage::DenseStorage(Metadata& metadata, Address heap, Address index, Message::Type type)
    : metadata_(&metadata),
      has_links_(type == Message::link),
      heap_(metadata, heap),
      index_(metadata, index, has_links_ ? link_name_index : attribute_name_index) {}

void DenseStorage::walk(std::optional<std::string_view> name, const Visit& visit) const {
    // A link's record is its hash and its id; an attribute's is its id, flags, order and hash.
    const auto hash_of = [&](Fields record) {
        record.skip(has_links_ ? 0 : 13);
        return record.u32();
    };
    const std::uint32_t hash = name ? checksum(std::as_bytes(std::span(*name))) : 0;
    const std::string_view what = has_links_ ? "a link" : "an attribute";
    Allowance allowance(*metadata_);
    index_.walk([&](Fields record) { return hash_of(record) < hash; },
                [&](Fields record) {
                    if (name && hash_of(record) != hash) return false;
                    record.skip(has_links_ ? 4 : 0);
                    const Fields id = record.part(has_links_ ? record.remaining() : 8, what);
                    const bool is_shared = !has_links_ && (record.u8() & 2) != 0;
                    const std::uint32_t order = has_links_ ? 0 : record.u32();
                    const Stored message = is_shared
                                               ? message_in_heap(*metadata_, id, Message::attribute)
                                               : heap_.object(id);
                    allowance.spend(message.address, message.bytes.size(), what);
                    return visit(metadata_->over(message, what), order);
                });
}

}  // namespace hyperslab::hdf5
