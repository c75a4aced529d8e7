#include "format/hdf5/listings.hpp"

namespace hyperslab::hdf5 {
namespace {

// A group is measured by its heap, which has 16 to 32 bytes for a name of ordinary length.
constexpr std::uint64_t min_name_bytes = 1024;
constexpr std::uint64_t max_held_name_bytes = std::uint64_t{32} << 20;
/// Listing this much of a group takes about as long as one search.
constexpr std::uint64_t name_bytes_per_search = 256;

bool worth_keeping(const SymbolTable& group) {
    return group.names_bytes() >= min_name_bytes && group.names_bytes() <= max_held_name_bytes;
}

}  // namespace

std::optional<Address> Listings::find(const SymbolTable& group, std::string_view name) {
    if (!worth_keeping(group)) return group.find(name);
    if (++listings_[group.tree()].searches == group.names_bytes() / name_bytes_per_search) {
        try {
            links(group);
        } catch (const CorruptFileError&) {
            return group.find(name);  // which may not pass the damage
        }
    }
    Listing& listing = listings_[group.tree()];
    if (!listing.links) return group.find(name);
    if (listing.targets.empty()) {
        listing.targets.reserve(listing.links->size());
        for (const Link& link : *listing.links) listing.targets.emplace(link.name, link.target);
    }
    const auto found = listing.targets.find(name);
    return found == listing.targets.end() ? std::nullopt : std::optional(found->second);
}

Listings::Links Listings::links(const SymbolTable& group) {
    const auto kept = listings_.find(group.tree());
    if (kept != listings_.end() && kept->second.links) return kept->second.links;
    Links links = std::make_shared<const std::vector<Link>>(group.links());
    if (worth_keeping(group)) {
        if (held_name_bytes_ + group.names_bytes() > max_held_name_bytes) {
            listings_.clear();
            held_name_bytes_ = 0;
        }
        held_name_bytes_ += group.names_bytes();
        listings_[group.tree()].links = links;
    }
    return links;
}

}  // namespace hyperslab::hdf5
