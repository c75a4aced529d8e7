#include "hyperslab/file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "api/open_file.hpp"
#include "api/together.hpp"
#include "comm/messages.hpp"
#include "format/npy/npy.hpp"

namespace hyperslab {
namespace {

enum class Format : std::uint8_t { bp, npy };

FileStamp stamp_of(const std::string& path) {
    const std::optional<FileStamp> stamp = FileStamp::of(path);
    if (stamp) return *stamp;
    const int code = errno;
    throw SystemError(code, path, concat(path, ": ", std::generic_category().message(code)));
}

/// BP3 has no signature, so whatever is nothing else goes to its reader, which says what is wrong.
Format detect(Storage& storage, const std::string& path) {
    const auto whole = npy::Location::whole_file(stamp_of(path).size_bytes);
    if (std::filesystem::is_directory(path)) return Format::bp;
    const Bytes bytes = npy::read_start(*storage.file(path), whole, npy::preamble_bytes);
    const std::string_view start(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (start.starts_with("\x89HDF") || start.starts_with("PK\3\4")) {
        throw UnsupportedError(
            concat(storage.name(), ": HDF5 and .npz files are read only from Python"));
    }
    return start.starts_with("\x93NUMPY") ? Format::npy : Format::bp;
}

/// The format, and all that another rank needs of the metadata.
Bytes load_metadata(const std::shared_ptr<Storage>& storage, const std::string& path) {
    const Format format = detect(*storage, path);
    Bytes metadata;
    if (format == Format::bp) {
        metadata = bp::serialize(bp::MetadataLoader(storage, path, bp::Residence::memory).load());
    } else {
        const FileStamp stamp = stamp_of(path);
        storage->watch(path, stamp, nullptr);
        const auto source = storage->file(path);
        const auto whole = npy::Location::whole_file(stamp.size_bytes);
        metadata =
            with_context([&] { return storage->name(); },
                         [&] {
                             return npy::read_start(*source, whole,
                                                    npy::read_header(*source, whole).data_offset);
                         });
    }
    put(metadata, format);
    return metadata;
}

TablePtr npy_table(const std::shared_ptr<Storage>& storage, const std::string& path,
                   BytesView metadata) {
    npy::Header header;
    with_context([&] { return storage->name(); }, [&] { npy::parse_header(metadata, header); });
    const auto whole = npy::Location::whole_file(header.data_offset + header.data_bytes);
    auto table = std::make_shared<BlockTable>(
        *npy::make_table(storage, "/data", header, storage->file(path), whole));
    // C++ has no types in the other byte order.
    if (DataType& type = table->type; std::exchange(type.swapped, false)) {
        table->swap_unit_bytes = type.size_bytes / (type.kind == DataType::Kind::complex ? 2 : 1);
    }
    return table;
}

bp::StepView checked_step(const File& file, const Storage& storage,
                          std::optional<std::size_t> step) {
    if (!step) return std::nullopt;
    if (*step < file.step_count()) return static_cast<bp::Step>(*step);
    throw std::out_of_range(concat(storage.name(), " has no step ", *step, ": it has ",
                                   file.step_count(), " finished steps"));
}

}  // namespace

void OpenFile::warn(const Warnings& warnings) const {
    for (const std::string& warning : warnings) {
        if (options.on_warning) {
            options.on_warning(warning);
        } else {
            std::fprintf(stderr, "hyperslab: warning: %s\n", warning.c_str());
        }
    }
}

File::File(const std::string& path, std::shared_ptr<const Communicator> comm, FileOptions options) {
    if (!comm) throw std::invalid_argument("the communicator is null");
    auto file = std::make_shared<OpenFile>();
    file->comm = std::move(comm);
    file->options = std::move(options);
    file->storage = std::make_shared<Storage>(path);
    const Communicator& ranks = *file->comm;

    require_same(ranks, concat("File(", path, ")"));
    std::string absolute;
    Bytes metadata;
    together(ranks, nullptr, [&] {
        absolute = std::filesystem::current_path() / path;
        if (ranks.rank() == 0) metadata = load_metadata(file->storage, absolute);
    });
    broadcast(ranks, metadata, 0);
    together(ranks, nullptr, [&] {
        const BytesView content = BytesView(metadata).first(metadata.size() - sizeof(Format));
        if (static_cast<Format>(metadata.back()) == Format::npy) {
            file->npy = npy_table(file->storage, absolute, content);
        } else {
            file->bp =
                std::make_unique<bp::Reader>(file->storage, absolute, bp::deserialize(content));
        }
    });
    file_ = file;
    if (file->bp && !file->bp->damage().empty()) {
        file->warn_once({concat(path, ": only the first ", step_count(),
                                " steps can be read: ", file->bp->damage())});
    }
}

std::size_t File::step_count() const { return file_->bp ? file_->bp->catalog().step_count() : 1; }

std::vector<std::string> File::names(std::optional<std::size_t> step) const {
    const bp::StepView view = checked_step(*this, *file_->storage, step);
    if (file_->npy) return {file_->npy->name};
    std::vector<std::string> names;
    for (const bp::Variable& variable : file_->bp->catalog().variables()) {
        if (variable.step_in(view)) names.push_back(variable.path);
    }
    std::ranges::sort(names);
    return names;
}

Dataset File::dataset(const std::string& name, std::optional<std::size_t> step) const {
    const bp::StepView view = checked_step(*this, *file_->storage, step);
    if (file_->npy) {
        if (name == "data" || name == "/data") return {file_, file_->npy};
    } else if (const bp::NameTree::Node* node = file_->bp->catalog().names().find(name);
               node != nullptr && node->variable) {
        if (const auto held = file_->bp->catalog().variables()[*node->variable].step_in(view)) {
            return {file_, file_->bp->table(*node->variable, *held)};
        }
    }
    throw std::out_of_range(concat(file_->storage->name(), " has no dataset ", name,
                                   step ? concat(" in step ", *step) : ""));
}

}  // namespace hyperslab
