// Groups of the original kind: a version 1 B-tree of symbol nodes, with the names in a local heap.
#pragma once

#include <optional>
#include <vector>

#include "format/hdf5/local_heap.hpp"
#include "format/hdf5/member.hpp"

namespace hyperslab::hdf5 {

class SymbolTable {
   public:
    SymbolTable(Metadata& metadata, Fields message);

    [[nodiscard]] std::uint64_t names_bytes() const { return names_.size_bytes(); }

    [[nodiscard]] std::optional<Member> find(std::string_view name) const;
    /// The first `limit`, in the order of their names' bytes.
    [[nodiscard]] std::vector<Member> members(std::size_t limit) const;

   private:
    struct Listing;
    /// The name whose place in the heap is stored at `field`. Valid until the next read.
    [[nodiscard]] std::string_view name_at(Address field) const;
    /// The first of `count` fields, `stride` bytes apart, whose name is not before `name`.
    [[nodiscard]] std::uint64_t lower_bound(Address first, std::uint64_t stride,
                                            std::uint64_t count, std::string_view name) const;
    [[nodiscard]] Address child_of(const TreeNode& node, std::uint64_t child) const;
    [[nodiscard]] Member member_at(Address symbol, std::string name) const;
    void list_tree(Address address, int parent_level, Listing& listing) const;
    void list_symbols(Address address, Listing& listing) const;

    Metadata* metadata_;
    Address tree_;
    LocalHeap names_;
    /// Of a key with its child, which is also how a symbol starts.
    std::uint64_t pair_bytes_;
};

}  // namespace hyperslab::hdf5
