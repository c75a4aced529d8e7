// What is known of each kind of filter.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab {

struct FilterKind {
    /// By which a format's parser asks for it.
    std::string_view key;
    /// For users. Those of HDF5's filters are h5py's and hdf5plugin's.
    std::string_view name;
    /// In HDF5's registry, or 0.
    std::uint32_t hdf5_number = 0;
    /// See stage.hpp. Null leaves the filter to the format's own library.
    BytesView (*decode)(const Filter&, const BlockLayout&, BytesView in,
                        MutableBytesView room) = nullptr;
    /// The most that `decode` can make of these bytes.
    std::uint64_t (*limit)(const Filter&, const codec::Preview&) = nullptr;
    /// Null leaves writing to the format's own library.
    BytesView (*encode)(const Filter&, const BlockLayout&, BytesView in, Buffer& room) = nullptr;
    /// Null if it always does.
    bool (*compresses)(const Filter&) = nullptr;
    /// If not 0, all that the filter does is to append so many bytes.
    std::size_t trailer_bytes = 0;
    /// For a filter whose stored bytes say which compressor made them.
    std::string (*name_in_head)(const Filter&, BytesView head) = nullptr;
};

}  // namespace hyperslab
