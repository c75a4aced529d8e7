// Groups of the original kind: a version 1 B-tree of symbol nodes, with the names in a local heap.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

inline constexpr std::uint64_t max_name_bytes = std::uint64_t{1} << 20;

struct Link {
    std::string name;
    /// The object's header; `no_address` for a soft link.
    Address target;
};

class SymbolTable {
   public:
    SymbolTable(Metadata& metadata, Address tree, Address heap);

    [[nodiscard]] Address tree() const { return tree_; }
    [[nodiscard]] std::uint64_t names_bytes() const { return names_bytes_; }

    /// The `Link::target` of this name, if the group has it.
    [[nodiscard]] std::optional<Address> find(std::string_view name) const;
    /// The first `limit` links, in the order of their names' bytes.
    [[nodiscard]] std::vector<Link> links(std::size_t limit = SIZE_MAX) const;

   private:
    struct Listing;
    /// The name whose place in the heap is stored at `field`. Valid until the next read.
    [[nodiscard]] std::string_view name_at(Address field) const;
    /// The first of `count` fields, `stride` bytes apart, whose name is not before `name`.
    [[nodiscard]] std::uint64_t lower_bound(Address first, std::uint64_t stride,
                                            std::uint64_t count, std::string_view name) const;
    void list_tree(Address address, int parent_level, Listing& listing) const;
    void list_symbols(Address address, Listing& listing) const;

    Metadata* metadata_;
    Address tree_;
    Address names_;
    std::uint64_t names_bytes_;
};

}  // namespace hyperslab::hdf5
