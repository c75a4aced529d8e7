#include "io/name_pattern.hpp"

#include <charconv>
#include <filesystem>

#include "hyperslab/error.hpp"
#include "system/calls.hpp"

namespace hyperslab {
namespace {

std::size_t count_digits(std::string_view text) {
    return std::min(text.find_first_not_of("0123456789"), text.size());
}

/// That of a `%T` at the start, with its width; else 0.
std::size_t number_code_length(std::string_view pattern) {
    if (!pattern.starts_with('%')) return 0;
    const std::size_t length = 1 + count_digits(pattern.substr(1));
    return pattern.substr(length).starts_with('T') ? length + 1 : 0;
}

/// Where the first `%T` is, or npos.
std::size_t find_number_code(std::string_view pattern) {
    std::size_t at = pattern.find('%');
    while (at != pattern.npos && number_code_length(pattern.substr(at)) == 0) {
        at = pattern.find('%', at + 1);
    }
    return at;
}

/// `digits` are those of an earlier `%T`, which later ones repeat.
std::optional<std::string> match_rest(std::string_view pattern, std::string_view name,
                                      std::string_view digits) {
    const std::size_t plain =
        std::min({pattern.find("%E"), find_number_code(pattern), pattern.size()});
    if (!name.starts_with(pattern.substr(0, plain))) return std::nullopt;
    pattern.remove_prefix(plain);
    name.remove_prefix(plain);
    if (pattern.empty()) return name.empty() ? std::optional(std::string(digits)) : std::nullopt;

    const std::size_t code = number_code_length(pattern);
    const auto match_after = [&](std::string_view part, std::string_view number) {
        if (!name.starts_with(part)) return std::optional<std::string>();
        return match_rest(pattern.substr(code > 0 ? code : 2), name.substr(part.size()), number);
    };
    if (code == 0) {
        for (const std::string_view suffix : {"bp3", "bp4", "bp5", "bp", "h5", "hdf5"}) {
            if (auto found = match_after(suffix, digits)) return found;
        }
        return std::nullopt;
    }
    if (!digits.empty()) return match_after(digits, digits);
    const std::uint64_t width = parse_iteration(pattern.substr(1, code - 2)).value_or(0);
    for (std::size_t length = count_digits(name); length > 0 && length >= width; --length) {
        if (width > 0 && length > width && name[0] == '0') continue;
        if (auto found = match_after(name.substr(0, length), name.substr(0, length))) return found;
    }
    return std::nullopt;
}

}  // namespace

bool is_name_pattern(std::string_view path) {
    return find_number_code(path) != path.npos || path.find("%E", path.rfind('/') + 1) != path.npos;
}

std::optional<std::string> match_name(std::string_view pattern, std::string_view name) {
    return match_rest(pattern, name, {});
}

std::optional<std::uint64_t> parse_iteration(std::string_view digits) {
    std::uint64_t number = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    return parsed.ec == std::errc() && count_digits(digits) == digits.size() ? std::optional(number)
                                                                             : std::nullopt;
}

std::map<std::uint64_t, std::string> files_matching(const std::string& pattern,
                                                    const std::string& working_folder) {
    const std::string path = pattern.substr(0, pattern.find_last_not_of('/') + 1);
    const std::size_t start = path.rfind('/', find_number_code(path)) + 1;
    const std::size_t end = std::min(path.find('/', start), path.size());
    const std::filesystem::path folder =
        std::filesystem::path(working_folder) / path.substr(0, start);

    std::map<std::uint64_t, std::string> files;
    std::error_code failure;
    for (std::filesystem::directory_iterator entry(folder, failure), last;
         !failure && entry != last; entry.increment(failure)) {
        const std::string name = entry->path().filename();
        const std::optional<std::string> digits = match_name(path.substr(start, end - start), name);
        if (!digits) continue;
        const std::optional<std::uint64_t> number = digits->empty() ? 0 : parse_iteration(*digits);
        if (!number) continue;
        std::string below = path.substr(end);
        for (auto at = find_number_code(below); at != below.npos; at = find_number_code(below)) {
            below.replace(at, number_code_length(below.substr(at)), *digits);
        }
        const std::string own = concat(path.substr(0, start), name, below);
        if (const auto [other, is_new] = files.try_emplace(*number, own); !is_new) {
            throw std::invalid_argument(
                concat(pattern, " is ambiguous: it matches both ", other->second, " and ", own));
        }
    }
    if (failure) fail_system(failure.value(), folder);
    return files;
}

}  // namespace hyperslab
