#include "format/npy/npy.hpp"

#include "convert.hpp"
#include "gil.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab::bindings {
namespace {

/// Offset, stored bytes, file bytes, and the CRC-32 of a deflated or a stored zip member.
using LocationFields = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t,
                                  std::optional<std::uint32_t>, std::optional<std::uint32_t>>;

npy::Location to_location(const LocationFields& fields) {
    return std::apply([](const auto&... field) { return npy::Location{field...}; }, fields);
}

std::uint64_t watch(Storage& storage, const py::str& path) {
    std::string file = from_str(path);
    const FileStamp stamp = FileStamp::require(file);
    storage.watch(std::move(file), stamp, nullptr);
    return stamp.size_bytes;
}

std::uint64_t zip_member_offset(Storage& storage, const py::str& path, std::uint64_t offset) {
    const auto source = storage.file(from_str(path));
    const WithoutGil released;
    storage.check_unchanged();
    return npy::zip_member_offset(*source, offset);
}

py::tuple read_header(Storage& storage, const py::str& path, const LocationFields& location) {
    const auto source = storage.file(from_str(path));
    npy::Header header;
    {
        const WithoutGil released;
        header = npy::read_header(*source, to_location(location));
        storage.counters().metadata_bytes += header.data_offset;
    }
    return py::make_tuple(header.data_offset, to_tuple(header.shape), header.fortran_order,
                          to_str(header.descr), header.type.size_bytes, header.pickled);
}

TableHandle make_table(const std::shared_ptr<Storage>& storage, const py::str& path,
                       const LocationFields& location, const py::str& name,
                       std::uint64_t data_offset, const Extents& shape, bool fortran_order,
                       const py::dtype& dtype) {
    if (dtype.attr("hasobject").cast<bool>()) npy::refuse_pickles();
    const DataType type = from_dtype(dtype);
    const std::uint64_t data_bytes = cell_count(shape) * type.size_bytes;
    const npy::Header header{data_offset, data_bytes, shape, fortran_order, type, {}};
    return to_handle(npy::make_table(storage, from_str(name), header, storage->file(from_str(path)),
                                     to_location(location)));
}

}  // namespace

void bind_npy(py::module_ module) {
    module.def("watch", watch);
    module.def("zip_member_offset", zip_member_offset);
    module.def("read_header", read_header);
    module.def("make_table", make_table);
}

}  // namespace hyperslab::bindings
