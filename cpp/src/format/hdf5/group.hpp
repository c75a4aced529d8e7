#pragma once

#include "format/hdf5/dense_storage.hpp"
#include "format/hdf5/symbol_table.hpp"

namespace hyperslab::hdf5 {

/// The links of a group: in a symbol table, in its header, or in dense storage.
class Group {
   public:
    /// None unless the header is a group's. The header must outlive it.
    static std::optional<Group> of(Metadata& metadata, const ObjectHeader& header);

    [[nodiscard]] Address address() const { return header_->address(); }
    /// Roughly, with 16 to 32 bytes for a name of ordinary length.
    [[nodiscard]] std::uint64_t names_bytes() const;

    /// Of its members, if it need not list them for that.
    [[nodiscard]] std::optional<std::uint64_t> recorded_count() const {
        return dense_ ? std::optional(dense_->count()) : std::nullopt;
    }

    [[nodiscard]] std::optional<Member> find(std::string_view name) const;
    /// At most `limit`. In the order of their creation if that is tracked, else of their names.
    [[nodiscard]] std::vector<Member> members(std::size_t limit = SIZE_MAX) const;

   private:
    Group(Metadata& metadata, const ObjectHeader& header)
        : metadata_(&metadata), header_(&header) {}
    /// Of those that may have this name, or of all, until `visit` returns false.
    void walk(std::optional<std::string_view> name, const std::function<bool(Member)>& visit) const;

    Metadata* metadata_;
    const ObjectHeader* header_;
    bool tracks_order_ = false;
    std::optional<SymbolTable> symbols_;
    std::optional<DenseStorage> dense_;
};

}  // namespace hyperslab::hdf5
