#include <pybind11/native_enum.h>

#include "pipeline.hpp"
#include "pipeline/operators/operators.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

Number to_number(const py::dtype& dtype) { return number_of(to_cell_type(dtype)); }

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
    py::class_<Axes>(module, "Axes").def(py::init<Extents, std::string, bool>());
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
    module.def("upload", upload);
    module.def("stack", stack);
    module.def("concatenate", concatenate);
    module.def("expand_dims", expand_dims);
    module.def("squeeze", squeeze);
    module.def("reduction", [](const std::string& name, Axes axes, bool keep_dims,
                               const std::optional<py::dtype>& dtype) {
        return reduction(name, std::move(axes), keep_dims,
                         dtype ? std::optional(to_number(*dtype)) : std::nullopt);
    });
    module.def("std_dev", std_dev);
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
    module.def("normal", [](std::uint64_t seed, const py::dtype& dtype) {
        return normal(seed, to_number(dtype));
    });
}

}  // namespace hyperslab::bindings
