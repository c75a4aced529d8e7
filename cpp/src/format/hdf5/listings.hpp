#pragma once

#include <memory>
#include <unordered_map>

#include "format/hdf5/group.hpp"

namespace hyperslab::hdf5 {

/// Keeps the members of big groups in memory once that pays, since the nodes of their trees lie all
/// over the file, and every search costs a read. Not thread-safe.
class Listings {
   public:
    using Members = std::shared_ptr<const std::vector<Member>>;

    /// As `Group::find` and `Group::members`.
    std::optional<Member> find(const Group& group, std::string_view name);
    Members members(const Group& group);

   private:
    struct Listing {
        std::uint64_t searches = 0;
        Members members;
        std::unordered_map<std::string_view, const Member*> by_name;
    };

    /// By the group's address.
    std::unordered_map<Address, Listing> listings_;
    std::uint64_t held_name_bytes_ = 0;
};

}  // namespace hyperslab::hdf5
