// A Walker is not thread-safe, so nothing here releases the GIL.
#include <tuple>

#include "convert.hpp"
#include "format/hdf5/walker.hpp"

namespace hyperslab::bindings {
namespace {

using hdf5::Address;
using hdf5::Walker;
using ChunkIndexArray = py::array_t<std::uint64_t, py::array::c_style | py::array::forcecast>;

Bytes copy_of(const py::bytes& bytes) {
    const BytesView view = view_of(bytes);
    return {view.begin(), view.end()};
}

std::span<const std::uint64_t> numbers_of(const ChunkIndexArray& index) {
    return {index.data(), static_cast<std::size_t>(index.size())};
}

/// Runs `work`, and names the file in its errors.
template <class Work>
decltype(auto) in_file(const Walker& walker, const Work& work) {
    const Storage& storage = *walker.metadata().pages().storage();
    storage.check_open();
    return with_context([&] { return storage.name(); }, work);
}

/// NumPy takes as long to parse a type's name as the walker does to read a header.
py::object dtype_of(const DataType& type) {
    static std::vector<std::pair<DataType, py::handle>> kept;  // never freed: it outlives Python
    for (const auto& [known, dtype] : kept) {
        if (known == type) return py::reinterpret_borrow<py::object>(dtype);
    }
    py::object dtype = to_dtype(type);
    kept.emplace_back(type, dtype.inc_ref());
    return dtype;
}

py::object describe(const std::optional<hdf5::Object>& object) {
    if (!object) return py::none();
    if (object->group) return py::make_tuple(object->address, object->has_attributes);
    if (!object->dataset) return py::tuple();
    const hdf5::DatasetHeader& dataset = *object->dataset;
    const py::object type =
        dataset.unparsed_type.empty() ? dtype_of(dataset.type) : to_bytes(dataset.unparsed_type);
    return py::make_tuple(object->address, object->has_attributes, to_tuple(dataset.shape), type,
                          to_tuple(dataset.chunk_shape), dataset.data != hdf5::no_address,
                          !dataset.fill_value.empty());
}

void bind_walker(py::module_ module) {
    py::class_<Walker>(module, "Walker")
        .def(py::init([](const std::shared_ptr<Storage>& storage, py::handle path,
                         const py::dict& pages) {
            hdf5::Pages::Snapshot known;
            for (const auto [number, bytes] : pages) {
                known[number.cast<std::uint64_t>()] = copy_of(bytes.cast<py::bytes>());
            }
            return with_context([&] { return storage->name(); },
                                [&] { return hdf5::open_walker(storage, from_str(path), known); });
        }))
        .def("superblock",
             [](const Walker& walker) {
                 const hdf5::Superblock& block = walker.metadata().superblock();
                 return std::tuple(block.root, block.open_for_writing, block.open_for_swmr);
             })
        .def("read_ahead",
             [](Walker& walker, std::uint64_t page_limit) {
                 walker.read_ahead(page_limit);
                 py::dict pages;
                 for (const auto& [number, bytes] : walker.metadata().pages().snapshot()) {
                     pages[py::int_(number)] = to_bytes(bytes);
                 }
                 return pages;
             })
        .def("find",
             [](Walker& walker, Address start, py::handle path) {
                 return describe(
                     in_file(walker, [&] { return walker.find(start, from_str(path)); }));
             })
        .def("names",
             [](Walker& walker, Address group) {
                 py::list names;
                 const auto links = in_file(walker, [&] { return walker.links(group); });
                 for (const hdf5::Link& link : *links) names.append(to_str(link.name));
                 return names;
             })
        .def("chunk_index",
             [](Walker& walker, Address dataset) {
                 const hdf5::ChunkIndex index =
                     in_file(walker, [&] { return walker.chunk_index(walker.dataset(dataset)); });
                 return ChunkIndexArray(static_cast<py::ssize_t>(index.size()), index.data());
             })
        .def("table", [](Walker& walker, Address address, py::handle name, const py::dtype& dtype,
                         const std::optional<ChunkIndexArray>& index) {
            return to_handle(in_file(walker, [&] {
                hdf5::DatasetHeader dataset = walker.dataset(address);
                if (!dataset.unparsed_type.empty()) dataset.type = from_dtype(dtype);
                const hdf5::ChunkIndex own =
                    index ? hdf5::ChunkIndex() : walker.chunk_index(dataset);
                return walker.table(std::move(dataset), from_str(name),
                                    index ? numbers_of(*index) : own);
            }));
        });
}

void bind_blocks(py::module_ module) {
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

}  // namespace

void bind_hdf5(py::module_ module) {
    bind_walker(module);
    bind_blocks(module);
}

}  // namespace hyperslab::bindings
