// Where an object keeps its links or attributes once they are too many for its header.
#pragma once

#include "format/hdf5/btree2.hpp"
#include "format/hdf5/fractal_heap.hpp"
#include "format/hdf5/object_header.hpp"

namespace hyperslab::hdf5 {

/// Messages in a fractal heap, with a B-tree over the hashes of their names.
class DenseStorage {
   public:
    /// `info` is a link info or attribute info message. None if it names no such storage.
    static std::optional<DenseStorage> of(Metadata& metadata, Fields info, Message::Type type);

    [[nodiscard]] std::uint64_t count() const { return index_.record_count(); }

    /// Returns false to end the walk. Only attributes have their order here.
    using Visit = std::function<bool(Fields message, std::uint32_t creation_order)>;
    /// Visits the messages that may have this name, or all.
    void walk(std::optional<std::string_view> name, const Visit& visit) const;

   private:
    DenseStorage(Metadata& metadata, Address heap, Address index, Message::Type type);

    Metadata* metadata_;
    bool has_links_;
    FractalHeap heap_;
    BTree2 index_;
};

}  // namespace hyperslab::hdf5
