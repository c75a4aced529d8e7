// Tables for the datasets that h5py finds, since the catalogue declines them.
#include <tuple>

#include "convert.hpp"
#include "format/hdf5/blocks.hpp"

namespace hyperslab::bindings {
namespace {

using ChunkIndexArray = py::array_t<std::uint64_t, py::array::c_style | py::array::forcecast>;

Bytes copy_of(const py::bytes& bytes) {
    const BytesView view = view_of(bytes);
    return {view.begin(), view.end()};
}

std::span<const std::uint64_t> numbers_of(const ChunkIndexArray& index) {
    return {index.data(), static_cast<std::size_t>(index.size())};
}

}  // namespace

void bind_hdf5(py::module_ module) {
    module.attr("FALLBACK_CHUNK") = hdf5::fallback_chunk;
    module.def("new_table", [](std::shared_ptr<Storage> storage, py::handle name,
                               const py::dtype& dtype, Extents shape, const py::bytes& fill) {
        return hdf5::new_table(std::move(storage), from_str(name), from_dtype(dtype),
                               std::move(shape), copy_of(fill));
    });
    module.def("add_contiguous", [](BlockTable& table, py::handle path, std::uint64_t offset) {
        hdf5::add_contiguous(table, table.storage->file(from_str(path)), offset);
    });
    module.def("add_external", [](BlockTable& table, const py::list& stretches) {
        std::vector<hdf5::Segment> segments;
        for (const py::handle stretch : stretches) {
            const auto [path, offset, size_bytes] =
                stretch.cast<std::tuple<py::object, std::uint64_t, std::uint64_t>>();
            segments.push_back({table.storage->file(from_str(path)), offset, size_bytes});
        }
        hdf5::add_external(table, std::move(segments));
    });
    module.def("add_chunks", [](BlockTable& table, py::handle path, const Extents& chunk_shape,
                                const py::list& pipeline, const ChunkIndexArray& index) {
        Codec filters;
        for (const py::handle filter : pipeline) {
            const auto [number, values, name] =
                filter.cast<std::tuple<std::uint32_t, std::vector<std::uint64_t>, std::string>>();
            filters.push_back(hdf5_filter(number, values, name));
        }
        const auto file = table.storage->file(from_str(path));
        with_context(
            [&] { return table.storage->name(); },
            [&] { hdf5::add_chunks(table, file, chunk_shape, filters, numbers_of(index)); });
    });
    module.def("add_fallback",
               [](BlockTable& table, Extents start, Extents count, const std::string& kind) {
                   hdf5::add_fallback(table, {std::move(start), std::move(count)}, kind);
               });
    module.def("add_lost", [](BlockTable& table, Extents start, Extents count, py::handle why) {
        hdf5::add_lost(table, {std::move(start), std::move(count)}, from_str(why));
    });
}

}  // namespace hyperslab::bindings
