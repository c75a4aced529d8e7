// An open file's shared state, and the file systems that Python provides.
#include <cerrno>

#include "convert.hpp"
#include "io/name_pattern.hpp"
#include "io/output_file.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

/// On an object of `hyperslab._sources`. Any thread may call it.
class PythonFileSystem final : public FileSystem,
                               public std::enable_shared_from_this<PythonFileSystem> {
   public:
    explicit PythonFileSystem(const py::object& files)
        : files_(files),
          limits_{files.attr("skip_bytes").cast<std::uint64_t>(),
                  files.attr("request_bytes").cast<std::uint64_t>(),
                  files.attr("concurrency").cast<int>()},
          is_one_file_(!files.attr("file_object").is_none()) {}
    // NOLINTNEXTLINE(bugprone-exception-escape): only if pybind11 were not set up
    ~PythonFileSystem() override {
        const WithGil gil;
        files_.release().dec_ref();
    }

    [[nodiscard]] std::shared_ptr<const FileSource> open(const std::string& path) const override {
        return std::make_shared<File>(shared_from_this(), path);
    }

    [[nodiscard]] std::optional<FileStamp> stamp(const std::string& path) const override {
        std::optional<std::tuple<std::uint64_t, std::uint64_t, bool>> found;
        {
            const WithGil gil;
            found = call_python(files_.attr("stamp"), to_str(path)).cast<decltype(found)>();
        }
        errno = ENOENT;
        if (!found) return std::nullopt;
        const auto [size_bytes, version, directory] = *found;
        return FileStamp{0, 0, size_bytes, version, directory, !directory};
    }

    [[nodiscard]] bool is_one_file() const override { return is_one_file_; }

    void forget_stamps() const override {
        const WithGil gil;
        call_python(files_.attr("forget_stamps"));
    }

   private:
    class File final : public FileSource {
       public:
        File(std::shared_ptr<const PythonFileSystem> owner, std::string path)
            : FileSource(std::move(path)), owner_(std::move(owner)) {}

        void read(std::uint64_t offset, MutableBytesView out) const override {
            if (out.empty()) return;
            require(offset, out.size());
            const WithGil gil;
            const auto room = py::memoryview::from_memory(out.data(), std::ssize(out));
            const auto got =
                call_python(owner_->files_.attr("read_into"), to_str(path()), offset, room)
                    .cast<std::size_t>();
            if (got < out.size()) fail_short(offset + got, offset + out.size());
        }
        [[nodiscard]] FileStamp stamp() const override {
            const std::optional<FileStamp> found = owner_->stamp(path());
            if (!found) fail_missing();
            return *found;
        }
        [[nodiscard]] RequestLimits limits() const override { return owner_->limits_; }

       private:
        std::shared_ptr<const PythonFileSystem> owner_;
    };

    py::object files_;
    RequestLimits limits_;
    bool is_one_file_;
};

void read_into(Storage& storage, const py::str& path, std::uint64_t offset, const py::buffer& out) {
    const py::buffer_info room = out.request(true);
    const auto file = storage.file(from_str(path));
    const WithoutGil released;  // `room` keeps the memory alive
    storage.read_metadata(
        file, offset,
        {static_cast<std::byte*>(room.ptr), static_cast<std::size_t>(room.size * room.itemsize)});
}

py::dict counters_of(Storage& storage) {
    const Counters& counters = storage.counters();
    return py::dict("requests"_a = counters.requests.load(),
                    "bytes_read"_a = counters.bytes_read.load(),
                    "blocks_decoded"_a = counters.blocks_decoded.load(),
                    "sections_decoded"_a = counters.sections_decoded.load(),
                    "cache_hits"_a = counters.cache_hits.load(),
                    "metadata_bytes"_a = counters.metadata_bytes.load(),
                    "tables_built"_a = counters.tables_built.load());
}

}  // namespace

void bind_storage(py::module_ core) {
    core.def("sync_path", [](py::handle name) {
        const std::string path = from_str(name);
        without_gil([&] { sync_path(path); });
    });
    core.def("is_name_pattern", [](py::handle path) { return is_name_pattern(from_str(path)); });
    core.def("match_name", [](py::handle pattern, py::handle name) {
        return match_name(from_str(pattern), from_str(name));
    });
    core.def("lend_descriptors", LocalFile::lend_descriptors);
    py::class_<Storage, std::shared_ptr<Storage>>(core, "Storage")
        .def(py::init([](const py::str& name, const py::object& files, const py::bytes& prefix) {
                 auto storage = std::make_shared<Storage>(
                     from_str(name), files.is_none() ? local_file_system()
                                                     : std::make_shared<PythonFileSystem>(files));
                 storage->set_prefix(prefix);
                 return storage;
             }),
             py::arg("name"), py::arg("files"), py::arg("prefix") = py::bytes())
        .def("member", [](const std::shared_ptr<Storage>& series,
                          const py::str& name) { return Storage::within(series, from_str(name)); })
        .def_property_readonly("series", &Storage::series)
        .def("size_bytes",
             [](Storage& storage, const py::str& path) {
                 return storage.file(from_str(path))->size_bytes();
             })
        .def("read_into", read_into)
        .def("version",
             [](const Storage& storage) {
                 const FileStamp stamp = storage.watched_stamp();
                 return py::make_tuple(stamp.inode, stamp.size_bytes, stamp.version);
             })
        .def_property_readonly("id", &Storage::id)
        .def_property_readonly("name",
                               [](const Storage& storage) { return to_str(storage.name()); })
        .def("counters", counters_of)
        .def("check_unchanged", &Storage::check_unchanged)
        .def("mark_changed", &Storage::mark_changed)
        .def("close", &Storage::close);
}

}  // namespace hyperslab::bindings
