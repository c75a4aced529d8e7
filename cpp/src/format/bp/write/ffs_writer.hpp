// Writing FFS, version 2: the encoding of BP5's records and of their descriptors.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "hyperslab/bytes.hpp"

namespace hyperslab::bp::ffs {

/// A structure, whose fields are laid out as this machine's compiler would.
class StructureSpec {
   public:
    explicit StructureSpec(std::string name) : name_(std::move(name)) {}

    /// `size_bytes` is that of one element, if the type has brackets and so is a pointer. Returns
    /// the field's offset.
    std::size_t add(std::string name, std::string type, std::size_t size_bytes);
    /// The same for a field that is another structure.
    std::size_t add(std::string name, const StructureSpec& type);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::size_t size_bytes() const;
    void describe(Bytes& descriptor) const;

   private:
    struct Member {
        std::string name;
        std::string type;
        std::size_t size_bytes;
        std::size_t offset;
    };
    std::size_t place(Member member, std::size_t room_bytes, std::size_t alignment);

    std::string name_;
    std::vector<Member> members_;
    std::size_t end_ = 0;
    std::size_t alignment_ = 1;
};

struct DescriptorEntry {
    /// The same for the same structures.
    std::string id;
    /// As it stands in mmd.0.
    Bytes bytes;
};

/// The record's own structure comes first, then those that it names.
DescriptorEntry describe(const StructureSpec& top, std::span<const StructureSpec> others);

struct EntryList {
    std::vector<std::string> ids;
    std::size_t end = 0;
};
/// The whole entries at the front of an mmd.0.
EntryList list_entries(BytesView file);

/// Places count from the start of the body, which is where the top structure is.
class RecordBuilder {
   public:
    RecordBuilder(const std::string& id, const StructureSpec& top);

    void set_bytes(std::size_t place, BytesView bytes);
    void set_number(std::size_t place, std::uint64_t number) {
        set_bytes(place, std::as_bytes(std::span(&number, 1)));
    }
    /// Appends zeros, makes the pointer at `place` lead to them, and returns their place.
    std::size_t point_to_room(std::size_t place, std::size_t size_bytes);
    /// The same with content.
    void point_to(std::size_t place, BytesView bytes) {
        set_bytes(point_to_room(place, bytes.size()), bytes);
    }
    void point_to_text(std::size_t place, const std::string& text) {
        point_to(place, std::as_bytes(std::span(text.c_str(), text.size() + 1)));
    }

    Bytes finish() &&;

   private:
    Bytes record_;
};

}  // namespace hyperslab::bp::ffs
