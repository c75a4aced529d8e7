#include <pybind11/native_enum.h>

#include "pipeline.hpp"
#include "pipeline/readers/dataset_reader.hpp"
#include "pipeline/readers/npy_reader.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

/// `read(box)` returns an array in C order.
BoxReader to_box_reader(const py::object& read, std::size_t cell_bytes) {
    if (read.is_none()) return {};
    return [shared = share_with_workers(read), cell_bytes](const Box& box, const ArrayView& out) {
        const WithGil gil;
        py::array cells = call_python(*shared, to_box(box));
        copy_array(to_view(cells, box.count, cell_bytes), out, box.count, cell_bytes);
    };
}

using PartArguments = std::tuple<TableHandle, py::dtype, ReadOptions, py::object>;

DatasetPart to_dataset_part(const PartArguments& arguments) {
    const auto& [table, dtype, options, fallback] = arguments;
    const CellType type = to_cell_type(dtype);
    if (fallback.is_none() && type.data.size_bytes != table->type.size_bytes) {
        throw py::value_error(concat(table->label(), ": the type does not fit the stored cells"));
    }
    return {table, type, options, to_box_reader(fallback, type.data.size_bytes)};
}

/// A rising range stays one, however long it is.
Picks to_picks(const py::object& picks) {
    const auto count = static_cast<Index>(py::len(picks));
    if (PyRange_Check(picks.ptr()) == 0 || count < 2 || picks.attr("step").cast<Index>() < 0) {
        return {.list = py::list(picks).cast<Extents>()};
    }
    return {picks.attr("start").cast<Index>(), picks.attr("step").cast<Index>(), count, {}};
}

void add_stretch(Sampling& sampling, Index run,
                 const std::vector<std::vector<PartArguments>>& datasets, Extents steps,
                 const py::object& picks) {
    Stretch stretch{run, {}, std::move(steps), to_picks(picks)};
    for (const std::vector<PartArguments>& parts : datasets) {
        std::ranges::transform(parts, std::back_inserter(stretch.datasets.emplace_back()),
                               to_dataset_part);
    }
    sampling.add(std::move(stretch));
}

}  // namespace

void bind_pipeline_readers(py::module_ module) {
    py::class_<Sampling, std::shared_ptr<Sampling>>(module, "Sampling")
        .def(py::init([](Extents axes, Extents shape, Extents stride, bool reach_edges, bool rows,
                         std::optional<std::uint64_t> random_seed, Index window,
                         Index window_stride, std::optional<Index> time_axis,
                         std::vector<bool> constant, bool written_only, bool in_order) {
            return Sampling({std::move(axes), std::move(shape), std::move(stride), reach_edges,
                             rows, random_seed, window, window_stride, time_axis,
                             std::move(constant), written_only, in_order});
        }))
        .def("__len__", &Sampling::size)
        .def("left_out", &Sampling::left_out)
        .def("add", add_stretch);
    py::native_enum<Location>(module, "Location", "enum.Enum")
        .value("run", Location::run)
        .value("step", Location::step)
        .value("origin", Location::origin)
        .finalize();
    module.def("npy_reader", npy_reader);
    module.def("dataset_reader",
               [](std::shared_ptr<Sampling> sampling, std::size_t dataset, const Region& region) {
                   return dataset_reader(std::move(sampling), dataset, region);
               });
    module.def("dataset_locator",
               [](std::shared_ptr<Sampling> sampling, Location what, const Region& region) {
                   return dataset_locator(std::move(sampling), what, region);
               });
}

}  // namespace hyperslab::bindings
