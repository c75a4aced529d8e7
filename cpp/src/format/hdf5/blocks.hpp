// HDF5's kinds of storage as blocks, whether the walker or h5py found them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "index/block_table.hpp"

namespace hyperslab::hdf5 {

/// A chunk index as plain numbers, which ranks can exchange. Each chunk has its first cell's
/// coordinates, its offset in the file, its stored size and its filter mask.
using ChunkIndex = std::vector<std::uint64_t>;
inline constexpr std::size_t numbers_after_coordinates = 3;
/// A bit beyond HDF5's own in a filter mask: this chunk is for h5py to decode. With a stored size
/// of 0, the core does not even read it.
inline constexpr std::uint64_t fallback_chunk = std::uint64_t{1} << 32;

/// Each distinct mask keeps a copy of the filters. Eight filters cannot have more masks than this.
inline constexpr std::size_t max_filter_masks = 256;

/// A stretch of a file that holds some of a contiguous dataset.
struct Segment {
    std::shared_ptr<const Source> file;
    std::uint64_t offset;
    std::uint64_t size_bytes;
};

/// A table without blocks, which is all that a dataset without storage has.
std::shared_ptr<BlockTable> new_table(std::shared_ptr<Storage> storage, std::string name,
                                      DataType type, Extents shape, Bytes fill_value);

/// The whole array, stored as it is from `offset` on.
void add_contiguous(BlockTable& table, std::shared_ptr<const Source> file, std::uint64_t offset);
/// The whole array, stored as it is in these segments, one after the other.
void add_external(BlockTable& table, std::vector<Segment> segments);
/// Throws CorruptFileError for a chunk that is off the grid or has an impossible size.
void add_chunks(BlockTable& table, std::shared_ptr<const Source> file, ExtentsView chunk_shape,
                const Codec& filters, std::span<const std::uint64_t> index);
/// A box whose cells only the fallback decoder can give. `kind` names it for users.
void add_fallback(BlockTable& table, const Box& box, const std::string& kind);
/// A box whose cells are lost: reading it throws CorruptFileError with this message.
void add_lost(BlockTable& table, const Box& box, std::string message);

}  // namespace hyperslab::hdf5
