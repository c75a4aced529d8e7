#pragma once

#include "format/hdf5/metadata.hpp"

namespace hyperslab::hdf5 {

inline constexpr std::uint64_t max_name_bytes = std::uint64_t{1} << 20;

/// The names of a symbol table, or those of a dataset's external files.
class LocalHeap {
   public:
    LocalHeap(Metadata& metadata, Address address);

    [[nodiscard]] Address address() const { return address_; }
    [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }
    /// Valid until the next read.
    [[nodiscard]] std::string_view text(std::uint64_t place) const;

   private:
    Metadata* metadata_;
    Address address_;
    Address names_;
    std::uint64_t size_bytes_;
};

}  // namespace hyperslab::hdf5
