// The global heap, which holds data of varying length and the mappings of virtual datasets.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

/// One of the stretches of the file that make up the heap.
class Collection {
   public:
    Collection(Metadata& metadata, Address address);

    [[nodiscard]] Address address() const { return stored_.address; }
    [[nodiscard]] std::size_t size_bytes() const { return stored_.bytes.size(); }
    /// Valid as long as the collection.
    [[nodiscard]] Fields object(const Metadata& metadata, std::uint32_t number,
                                std::string_view what) const;

   private:
    Stored stored_;
    /// By number. Those that it lacks are null.
    std::vector<BytesView> objects_;
};

/// Keeps the collections in recent use. Not thread-safe.
class GlobalHeap {
   public:
    std::shared_ptr<const Collection> collection(Metadata& metadata, Address address);

   private:
    std::unordered_map<Address, std::shared_ptr<const Collection>> kept_;
    std::size_t kept_bytes_ = 0;
};

}  // namespace hyperslab::hdf5
