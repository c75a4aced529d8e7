#include "format/bp/format.hpp"

#include <algorithm>
#include <array>

#include "format/bp/reader.hpp"
#include "system/cursor.hpp"

namespace hyperslab::bp {
namespace {

/// Beside a BP3 file, the folder of its subfiles has this suffix.
constexpr std::string_view subfiles_suffix = ".dir";

std::pair<std::string, std::string> split_path(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    if (slash == std::string::npos) return {"", path};
    return {path.substr(0, slash), path.substr(slash + 1)};
}

/// "a.bp" for "a.bp.dir" and for "a.bp.0".
std::string without_suffix(const std::string& name) { return name.substr(0, name.rfind('.')); }

bool is_folder_part(const std::string& name) {
    const std::string stem = without_suffix(name);
    const bool is_numbered =
        name.size() > stem.size() + 1 &&
        name.find_first_not_of("0123456789", stem.size() + 1) == std::string::npos;
    return name == "md.idx" || name == "profiling.json" ||
           (is_numbered && (stem == "md" || stem == "mmd" || stem == "data"));
}

/// A link to a BP3 file may have its own link to the subfiles beside it.
std::string bp3_path(const FileSystem& files, const std::string& path) {
    const bool has_subfiles =
        files.stamp(concat(path, subfiles_suffix)).value_or(FileStamp{}).directory;
    return has_subfiles ? path : files.real_path(path);
}

std::optional<std::string> locate_dataset(const FileSystem& files, const std::string& path,
                                          const FileStamp& stamp) {
    const auto has_any = [&](const std::string& folder, std::initializer_list<const char*> names) {
        return std::ranges::any_of(names, [&](const char* name) {
            return files.stamp(concat(folder, "/", name)).has_value();
        });
    };
    const auto is_beside_bp3 = [&](const std::string& folder) {
        return folder.ends_with(subfiles_suffix) &&
               files.stamp(without_suffix(folder)).value_or(FileStamp{}).regular;
    };
    if (stamp.directory) {
        if (has_any(path, {"md.idx", "md.0", "mmd.0", "data.0"})) return files.real_path(path);
        return is_beside_bp3(path) ? std::optional(without_suffix(path)) : std::nullopt;
    }
    const auto [folder, name] = split_path(path);
    if (is_folder_part(name) && has_any(folder, {"md.idx", "md.0"})) return files.real_path(folder);
    if (concat(without_suffix(name), subfiles_suffix) == split_path(folder).second) {
        return is_beside_bp3(folder) ? without_suffix(folder) : path;
    }
    return std::nullopt;
}

/// BP3 has no signature. It ends in the rising offsets of three indices, and a version.
bool has_bp3_footer(Storage& storage, const std::shared_ptr<const FileSource>& file,
                    std::uint64_t size_bytes) {
    std::array<std::byte, 28> footer{};
    if (size_bytes < footer.size()) return false;
    storage.read_metadata(file, size_bytes - footer.size(), footer);
    const auto rises = [&](std::endian order) {
        Cursor cursor(footer, "the BP3 footer", order);
        const std::array offsets{cursor.u64(), cursor.u64(), cursor.u64(), size_bytes};
        return std::ranges::adjacent_find(offsets, std::greater_equal()) == offsets.end();
    };
    const int version = std::to_integer<int>(footer.back());
    return version >= 1 && version <= 3 && (rises(std::endian::little) || rises(std::endian::big));
}

}  // namespace

Format format() {
    return {.name = "bp",
            .suffixes = {{".bp", "bp"}, {".bp3", "bp3"}, {".bp4", "bp4"}, {".bp5", "bp5"}},
            .open = open_as<Reader>,
            .recognises = has_bp3_footer,
            .has_steps = true,
            .locate = locate_dataset,
            .main_path = bp3_path};
}

}  // namespace hyperslab::bp
