// What a BP dataset may claim. Every other count is bounded by the bytes that hold its items.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hyperslab::bp {

inline constexpr std::uint64_t max_steps = 100'000'000;
inline constexpr std::size_t max_name_bytes = 65'535;
/// Parts between the slashes of one name.
inline constexpr std::size_t max_name_depth = 256;
/// Of one struct.
inline constexpr std::uint64_t max_element_bytes = std::uint64_t{1} << 30;
/// Metadata that has to be in memory at once.
inline constexpr std::uint64_t max_resident_bytes = std::uint64_t{16} << 30;
/// The strings of one variable in one step, padded to the longest.
inline constexpr std::uint64_t max_padded_text_bytes = std::uint64_t{1} << 30;
/// How many times the size of its index an ADIOS 1 file may copy from variables to attributes.
inline constexpr std::uint64_t max_reference_growth = 64;

}  // namespace hyperslab::bp
