#include "format/registry.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>

#include "format/bp/format.hpp"
#include "format/hdf5/format.hpp"
#include "format/npy/format.hpp"
#include "system/calls.hpp"

namespace hyperslab {

const std::vector<Format>& formats() {
    static const std::vector<Format> rows{
        bp::format(),
        hdf5::format(),
        npy::format(),
        npy::archive_format(),
    };
    return rows;
}

namespace {

constexpr std::size_t signature_bytes = 8;

constexpr std::string_view classic_netcdf = "classic netCDF; only netCDF-4, which is HDF5, is read";
/// By their first bytes, formats that users may take for ours.
constexpr std::pair<std::string_view, std::string_view> unread_formats[] = {
    {"CDF\1", classic_netcdf},
    {"CDF\2", classic_netcdf},
    {"CDF\5", classic_netcdf},
    {"\x0e\3\x13\1", "HDF4, which is not read; h4toh5 converts it"},
};

const Format* by_content(Storage& storage, const std::string& path, std::uint64_t size_bytes) {
    const auto file = storage.file(path);
    std::string head(std::min<std::uint64_t>(size_bytes, signature_bytes), '\0');
    storage.read_metadata(file, 0, std::as_writable_bytes(std::span(head)));
    for (const Format& format : formats()) {
        for (const std::string_view signature : format.signatures) {
            if (head.starts_with(signature)) return &format;
        }
    }
    for (const Format& format : formats()) {
        if (format.recognises != nullptr && format.recognises(storage, file, size_bytes))
            return &format;
    }
    for (const auto& [signature, format] : unread_formats) {
        if (head.starts_with(signature))
            throw UnsupportedError(concat(storage.name(), " is ", format));
    }
    return nullptr;
}

std::string suffix_of(const std::string& path) {
    std::string suffix = std::filesystem::path(path).extension();
    for (char& letter : suffix)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return suffix;
}

const Format* by_suffix(const std::string& own) {
    for (const Format& format : formats()) {
        for (const auto& [suffix, name] : format.suffixes) {
            if (suffix == own) return &format;
        }
    }
    return nullptr;
}

}  // namespace

const Format& format_named(std::string_view name) {
    for (const Format& format : formats()) {
        if (name.starts_with(format.name)) return format;
    }
    throw std::invalid_argument(concat("there is no format ", name));
}

Detected detect(Storage& storage, std::string path, std::string_view hint) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const FileSystem& files = storage.file_system();
    const std::string& name = storage.name();
    const FileStamp stamp = files.require(path, name);
    if (!stamp.directory && !stamp.regular) {
        throw CorruptFileError(concat(name, " is not a regular file"));
    }
    for (const Format& format : formats()) {
        if (format.locate == nullptr) continue;
        if (auto found = format.locate(files, path, stamp)) return {&format, std::move(*found)};
    }
    if (stamp.directory) {
        if (!files.stamp(path + "/.") && errno == EACCES) fail_system(EACCES, name);
        throw FolderError(
            concat(name, " is a folder, but no BP dataset: it has no md.idx or md.0"));
    }
    std::string real = files.real_path(path);
    const Format* format = by_content(storage, real, stamp.size_bytes);
    const std::string suffix = suffix_of(path);
    if (format == nullptr && stamp.size_bytes > 0 && (suffix == ".json" || suffix == ".toml")) {
        throw UnsupportedError(concat(name, " is ", suffix == ".json" ? "JSON" : "TOML",
                                      "; openPMD is read in BP and HDF5, into which openpmd-pipe "
                                      "converts a series"));
    }
    if (format == nullptr) format = hint.empty() ? by_suffix(suffix) : &format_named(hint);
    if (format != nullptr && stamp.size_bytes == 0) {
        throw UnfinishedError(
            concat(name, " is empty: it was truncated, or its writer has stored nothing yet"));
    }
    if (format == nullptr) {
        throw CorruptFileError(
            concat(name, " is not a BP, HDF5 or NumPy file: it ",
                   stamp.size_bytes > 0 ? "has the signature of none of them" : "is empty"));
    }
    return {format,
            format->main_path != nullptr ? format->main_path(files, path) : std::move(real)};
}

}  // namespace hyperslab
