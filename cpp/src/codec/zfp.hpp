// zfp streams that carry no header of their own.
#pragma once

#include "codec/stage.hpp"

namespace hyperslab::codec {

/// One bit stands for a block of 256 zeros of 8 bytes.
inline constexpr std::uint64_t max_zfp_ratio = 16384;
inline constexpr std::size_t max_zfp_axes = 4;

struct ZfpMode {
    /// In the order of ADIOS2's numbers for them.
    enum class Kind : std::uint8_t { accuracy, precision, rate };
    Kind kind = Kind::accuracy;
    double value = 0;

    [[nodiscard]] bool is_valid() const {
        constexpr double max_bits_per_cell = 65536;  // far beyond any use, and safe to convert
        return kind == Kind::accuracy || (value >= 0 && value <= max_bits_per_cell);
    }
};

/// `extents` start with the fastest axis, and count numbers of `type`, which is not complex.
BytesView decode_zfp(BytesView in, MutableBytesView room, const DataType& type,
                     std::span<const std::uint64_t> extents, const ZfpMode& mode);

/// The cells must be aligned.
BytesView encode_zfp(BytesView in, Buffer& room, const DataType& type,
                     std::span<const std::uint64_t> extents, const ZfpMode& mode);

/// HDF5's ZFP filter, whose parameters hold a version and then zfp's header.
BytesView decode_hdf5_zfp(const Filter& filter, const DataType& type, BytesView in,
                          MutableBytesView room);

}  // namespace hyperslab::codec
