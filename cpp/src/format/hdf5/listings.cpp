#include "format/hdf5/listings.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::uint64_t min_name_bytes = 1024;
constexpr std::uint64_t max_held_name_bytes = std::uint64_t{32} << 20;
/// Listing this much of a group takes about as long as one search.
constexpr std::uint64_t name_bytes_per_search = 256;

bool worth_keeping(const Group& group) {
    return group.names_bytes() >= min_name_bytes && group.names_bytes() <= max_held_name_bytes;
}

}  // namespace

std::optional<Member> Listings::find(const Group& group, std::string_view name) {
    if (!worth_keeping(group)) return group.find(name);
    if (++listings_[group.address()].searches == group.names_bytes() / name_bytes_per_search) {
        try {
            members(group);
        } catch (const CorruptFileError&) {
            return group.find(name);  // which may not pass the damage
        }
    }
    Listing& listing = listings_[group.address()];
    if (!listing.members) return group.find(name);
    if (listing.by_name.empty()) {
        listing.by_name.reserve(listing.members->size());
        for (const Member& member : *listing.members) listing.by_name.emplace(member.name, &member);
    }
    const auto found = listing.by_name.find(name);
    return found == listing.by_name.end() ? std::nullopt : std::optional(*found->second);
}

Listings::Members Listings::members(const Group& group) {
    const auto kept = listings_.find(group.address());
    if (kept != listings_.end() && kept->second.members) return kept->second.members;
    Members members = std::make_shared<const std::vector<Member>>(group.members());
    if (worth_keeping(group)) {
        if (held_name_bytes_ + group.names_bytes() > max_held_name_bytes) {
            listings_.clear();
            held_name_bytes_ = 0;
        }
        held_name_bytes_ += group.names_bytes();
        listings_[group.address()].members = members;
    }
    return members;
}

}  // namespace hyperslab::hdf5
