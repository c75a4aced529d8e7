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
    if (head.starts_with("CDF")) {
        throw CorruptFileError(
            concat(storage.name(), " is classic netCDF; only netCDF-4, which is HDF5, is read"));
    }
    return nullptr;
}

const Format* by_suffix(const std::string& path) {
    std::string own = std::filesystem::path(path).extension();
    for (char& letter : own)
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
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
    if (format == nullptr) format = hint.empty() ? by_suffix(path) : &format_named(hint);
    if (format == nullptr) {
        throw CorruptFileError(
            concat(name, " is not a BP, HDF5 or NumPy file: it ",
                   stamp.size_bytes > 0 ? "has the signature of none of them" : "is empty"));
    }
    return {format,
            format->main_path != nullptr ? format->main_path(files, path) : std::move(real)};
}

}  // namespace hyperslab
