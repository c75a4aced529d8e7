// Version 2 B-trees, which index links, attributes, large heap objects and chunks.
#pragma once

#include <functional>
#include <vector>

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

class BTree2 {
   public:
    /// `type` says what its records are.
    BTree2(Metadata& metadata, Address address, unsigned type);

    [[nodiscard]] std::uint64_t record_bytes() const { return record_bytes_; }
    [[nodiscard]] std::uint64_t record_count() const { return record_count_; }

    /// Whether a record comes before those that are still wanted. It must read no metadata.
    using Skip = std::function<bool(Fields record)>;
    /// Returns false to end the walk. The record is valid until metadata is read.
    using Visit = std::function<bool(Fields record)>;
    /// Visits the records that are not skipped, in order, and reads only the nodes that lead there.
    void walk(const Skip& skip, const Visit& visit) const;
    void walk(const Visit& visit) const {
        walk([](Fields) { return false; }, visit);
    }

   private:
    struct Node {
        Address address;
        std::uint64_t records;
        std::size_t depth;
    };
    struct Level {
        std::uint64_t max_records;
        /// Of a pointer to a child; 0 in a leaf.
        std::uint64_t pointer_bytes;
    };
    bool walk(const Node& node, const Skip& skip, const Visit& visit, Allowance& allowance) const;

    Metadata* metadata_;
    std::uint64_t record_bytes_;
    std::uint64_t record_count_;
    Node root_{};
    /// From the leaves up.
    std::vector<Level> levels_;
};

}  // namespace hyperslab::hdf5
