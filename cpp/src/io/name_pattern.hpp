// The names of a series' files: `%T` for the iteration, and `%E` for the suffix.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hyperslab {

/// `%T` may stand in any part of a path, and `%E` in the last.
bool is_name_pattern(std::string_view path);
/// None unless a name matches; else the iteration's digits, if the pattern has any. `%T` takes any
/// number, and `%06T` one that is padded to six digits.
std::optional<std::string> match_name(std::string_view pattern, std::string_view name);
/// None unless it is all digits, and fits.
std::optional<std::uint64_t> parse_iteration(std::string_view digits);

/// The local files that match, by iteration, and spelled as the pattern is. That starts from
/// `working_folder` if it is relative. Throws SystemError, or std::invalid_argument if two files
/// have one number.
std::map<std::uint64_t, std::string> files_matching(const std::string& pattern,
                                                    const std::string& working_folder);

}  // namespace hyperslab
