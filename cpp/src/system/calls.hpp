// Calls of the operating system, with their failures as exceptions.
#pragma once

#include <cstdint>
#include <string>

#include "hyperslab/bytes.hpp"

namespace hyperslab {

/// Throws the SystemError for an errno value.
[[noreturn]] void fail_system(int code, const std::string& path);

/// Fills `out`, and returns false if the file ends before that. `path` is for the SystemError.
[[nodiscard]] bool read_fully(int descriptor, std::uint64_t offset, MutableBytesView out,
                              const std::string& path);

}  // namespace hyperslab
