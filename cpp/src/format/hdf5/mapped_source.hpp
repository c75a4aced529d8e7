#pragma once

#include "format/hdf5/hyperslabs.hpp"
#include "index/block_table.hpp"

namespace hyperslab::hdf5 {

/// Cells of one array as the plain bytes of a block of another, for a mapping that cuts, strides,
/// reshapes or converts them. The engine reads them. Gaps read as the fill value.
class MappedSource final : public Source {
   public:
    /// The cells at a box of `places` of `axes` in `array`, in row-major order, as `type`.
    MappedSource(TablePtr array, std::vector<Runs> axes, Box places, DataType type);

    void read(std::uint64_t offset, MutableBytesView out) const override;
    void require(std::uint64_t offset, std::uint64_t size_bytes) const override;
    [[nodiscard]] std::uint64_t size_bytes() const override {
        return places_.size() * type_.size_bytes;
    }
    [[nodiscard]] const std::string& path() const override;

   private:
    /// Calls `visit(selection, cells)` for a few selections that make up a stretch of the cells.
    template <class Visit>
    void for_each_part(Index first, Index count, const Visit& visit) const;

    TablePtr array_;
    std::vector<Runs> axes_;
    Box places_;
    DataType type_;
};

}  // namespace hyperslab::hdf5
