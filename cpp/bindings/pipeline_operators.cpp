#include <pybind11/native_enum.h>

#include "pipeline.hpp"
#include "pipeline/operators/operators.hpp"
#include "pipeline/readers/dataset_reader.hpp"
#include "pipeline/readers/npy_reader.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

Number to_number(const py::dtype& dtype) { return number_of(to_cell_type(dtype)); }

/// `read(box)` returns an array in C order. Workers call it, and may be the last to hold it.
BoxReader to_box_reader(const py::object& read, std::size_t cell_bytes) {
    if (read.is_none()) return {};
    const std::shared_ptr<py::object> shared(new py::object(read), [](py::object* function) {
        const WithGil gil;
        delete function;
    });
    return [shared, cell_bytes](const Box& box, const ArrayView& out) {
        const WithGil gil;
        py::array cells = call_python(*shared, to_box(box));
        copy_array(to_view(cells, box.count, cell_bytes), out, box.count, cell_bytes);
    };
}

using PartArguments = std::tuple<TableHandle, py::dtype, ReadOptions, py::object>;

Operator make_dataset_reader(const std::shared_ptr<Sampling>& sampling,
                             const std::vector<PartArguments>& arguments, const Region& region) {
    std::vector<DatasetPart> parts;
    parts.reserve(arguments.size());
    for (const auto& [table, dtype, options, fallback] : arguments) {
        const CellType type = to_cell_type(dtype);
        if (fallback.is_none() && type.data.size_bytes != table->type.size_bytes) {
            throw py::value_error(
                concat(table->label(), ": the type does not fit the stored cells"));
        }
        parts.push_back({table, type, options, to_box_reader(fallback, type.data.size_bytes)});
    }
    return dataset_reader(sampling, std::move(parts), region);
}

void bind_readers(py::module_ module) {
    py::class_<Sampling, std::shared_ptr<Sampling>>(module, "Sampling")
        .def(py::init([](Extents axes, Extents shape, Extents stride, bool reach_edges, bool rows,
                         std::optional<std::uint64_t> random_seed) {
            return Sampling{{std::move(shape), std::move(stride), reach_edges},
                            {std::move(axes), {}},
                            rows,
                            random_seed};
        }))
        .def("__len__", [](const Sampling& sampling) { return sampling.patches.size(); })
        .def("add", [](Sampling& sampling, const std::vector<TableHandle>& tables, bool written) {
            sampling.add(std::vector<TablePtr>(tables.begin(), tables.end()), written);
        });
    module.def("npy_reader", npy_reader);
    module.def("dataset_reader", make_dataset_reader);
}

}  // namespace

void bind_pipeline_operators(py::module_ module) {
    py::native_enum<OutOfBounds>(module, "OutOfBounds", "enum.Enum")
        .value("error", OutOfBounds::error)
        .value("pad", OutOfBounds::pad)
        .value("trim_to_shape", OutOfBounds::trim_to_shape)
        .finalize();
    py::native_enum<Region::Scale>(module, "Scale", "enum.Enum")
        .value("absolute", Region::Scale::absolute)
        .value("relative", Region::Scale::relative)
        .value("by_type", Region::Scale::by_type)
        .finalize();
    py::class_<Axes>(module, "Axes").def(py::init<Extents, std::string>());
    py::class_<Region>(module, "Region")
        .def(py::init<Region::Scale, Region::Scale, bool, Axes, OutOfBounds>());
    const py::class_<Operator> operator_class(module, "Operator");
    const py::class_<BatchSummary> summary_class(module, "BatchSummary");

    module.def("slice", pipeline::slice);
    module.def("crop", crop);
    module.def("largest_shape", largest_shape);
    module.def("pad", pad);
    module.def("flip", flip);
    module.def("transpose", transpose);
    module.def("reshape", reshape);
    module.def("subscript", subscript);
    module.def("cast", [](const py::dtype& dtype) { return pipeline::cast(to_number(dtype)); });
    module.def("arithmetic", arithmetic);
    module.def("normalize", [](Axes axes, double epsilon, Index ddof, const py::dtype& dtype) {
        return normalize({std::move(axes), epsilon, ddof, to_number(dtype)});
    });
    module.def("batch_mean", batch_mean);
    module.def("batch_stddev", batch_stddev);
    module.def("uniform", [](std::uint64_t seed, const py::dtype& dtype) {
        return uniform(seed, to_number(dtype));
    });
    module.def("coin_flip", [](std::uint64_t seed, const py::dtype& dtype) {
        return coin_flip(seed, to_number(dtype));
    });
    bind_readers(module);
}

}  // namespace hyperslab::bindings
