#include <cstring>

#include "pipeline.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

/// `arrays` are in C order and in this machine's byte order.
BatchPtr copy_batch(const std::vector<py::array>& arrays, const std::string& layout,
                    const Executor* executor) {
    if (arrays.empty()) throw py::value_error("a batch needs at least one sample");
    auto batch = std::make_shared<Batch>(arrays.size(), pool_of(executor));
    CellType type;
    for (std::size_t place = 0; place < arrays.size(); ++place) {
        const py::array& array = arrays[place];
        if ((array.flags() & py::array::c_style) == 0) throw py::value_error("expected C order");
        if (place == 0 || !array.dtype().is(arrays[place - 1].dtype())) {
            type = to_cell_type(array.dtype());
        }
        Sample& sample =
            batch->allocate(place, type, Extents(array.shape(), array.shape() + array.ndim()));
        sample.set_layout(layout);
        std::memcpy(sample.data, array.data(), sample.size_bytes());
    }
    batch->check_alike();
    return batch;
}

const Sample& sample_at(const Batch& batch, std::size_t place) {
    if (place >= batch.size()) throw py::index_error("there is no such sample");
    return batch[place];
}

py::array view_sample(const py::object& self, std::size_t place, const py::dtype& dtype) {
    const Sample& sample = sample_at(self.cast<const Batch&>(), place);
    return {dtype, sample.shape, sample.data, self};
}

py::object view_dense(const py::object& self, const py::dtype& dtype) {
    const auto& batch = self.cast<const Batch&>();
    if (!batch.dense()) return py::none();
    Extents shape = batch[0].shape;
    shape.insert(shape.begin(), static_cast<Index>(batch.size()));
    return py::array(dtype, shape, batch[0].data, self);
}

py::array_t<Index> shapes(const Batch& batch, bool unpadded) {
    py::array_t<Index> table({batch.size(), batch[0].ndim()});
    Index* row = table.mutable_data();
    for (std::size_t place = 0; place < batch.size(); ++place) {
        const Sample& sample = batch[place];
        const bool padded = unpadded && !sample.unpadded.empty();
        row = std::ranges::copy(padded ? sample.unpadded : sample.shape, row).out;
    }
    return table;
}

py::list sources(const Batch& batch) {
    py::list all(batch.size());
    for (std::size_t place = 0; place < batch.size(); ++place)
        all[place] = to_str(batch[place].source);
    return all;
}

}  // namespace

std::shared_ptr<MemoryPool> pool_of(const Executor* executor) {
    return executor != nullptr ? executor->pool() : std::make_shared<MemoryPool>();
}

CellType to_cell_type(const py::dtype& dtype) {
    CellType type{from_dtype(dtype), {}};
    if (type.data.kind == DataType::Kind::opaque || type.data.kind == DataType::Kind::text) {
        type.descr = py::repr(numpy_format("dtype_to_descr")(numpy_format("drop_metadata")(dtype)));
    }
    return type;
}

py::dtype from_cell_type(const CellType& type) {
    return type.descr.empty() ? to_dtype(type.data) : to_dtype(type.descr, type.data.size_bytes);
}

void bind_pipeline_batch(py::module_ module) {
    py::class_<Batch, BatchPtr>(module, "Batch")
        .def(py::init(&copy_batch))
        .def("__len__", &Batch::size)
        .def("dtype", [](const Batch& batch) { return from_cell_type(batch[0].type); })
        .def("layout", [](const Batch& batch) { return batch[0].layout; })
        .def("source", [](const Batch& batch,
                          std::size_t place) { return to_str(sample_at(batch, place).source); })
        .def("sources", sources)
        .def("shapes", shapes)
        .def("sample", view_sample)
        .def("dense", view_dense);
}

}  // namespace hyperslab::bindings
