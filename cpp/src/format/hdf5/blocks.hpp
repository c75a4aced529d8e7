// HDF5's kinds of storage as blocks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "index/block_table.hpp"

namespace hyperslab::hdf5 {

/// Chunks as plain numbers, which ranks can exchange. Each has its first cell's coordinates, its
/// offset in the file, its stored size and its filter mask.
using ChunkIndex = std::vector<std::uint64_t>;
inline constexpr std::size_t numbers_after_coordinates = 3;

/// Each distinct mask keeps a copy of the filters. Eight filters cannot have more masks than this.
inline constexpr std::size_t max_filter_masks = 256;

/// A stretch of a file that holds some of a contiguous dataset.
struct Segment {
    std::shared_ptr<const Source> file;
    std::uint64_t offset;
    std::uint64_t size_bytes;
};

/// A table without blocks, which is all that a dataset without storage has.
BlockTable empty_table(std::shared_ptr<Storage> storage, std::string name, DataType type,
                       Extents shape, Bytes fill_value);

/// The whole array, stored as it is from `offset` on.
void add_contiguous(BlockTable& table, std::shared_ptr<const Source> file, std::uint64_t offset);
/// The whole array, stored as it is in these segments, one after the other.
void add_external(BlockTable& table, std::vector<Segment> segments);
/// Throws CorruptFileError for a chunk that has an impossible size.
void add_chunks(BlockTable& table, std::shared_ptr<const Source> file, ExtentsView chunk_shape,
                const Codec& filters, std::span<const std::uint64_t> index);

/// For cells that cannot be had: reading them throws a `Failure` with this message.
template <class Failure>
std::shared_ptr<const Source> lost_source(std::string message);

}  // namespace hyperslab::hdf5
