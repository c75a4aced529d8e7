#pragma once

#include <memory>
#include <unordered_map>

#include "format/hdf5/symbol_table.hpp"

namespace hyperslab::hdf5 {

/// Keeps the links of big groups in memory once that pays, since the nodes of their trees lie all
/// over the file, and every search costs a read. Not thread-safe.
class Listings {
   public:
    using Links = std::shared_ptr<const std::vector<Link>>;

    /// As `SymbolTable::find` and `SymbolTable::links`.
    std::optional<Address> find(const SymbolTable& group, std::string_view name);
    Links links(const SymbolTable& group);

   private:
    struct Listing {
        std::uint64_t searches = 0;
        Links links;
        std::unordered_map<std::string_view, Address> targets;
    };

    /// By the address of the group's tree.
    std::unordered_map<Address, Listing> listings_;
    std::uint64_t held_name_bytes_ = 0;
};

}  // namespace hyperslab::hdf5
