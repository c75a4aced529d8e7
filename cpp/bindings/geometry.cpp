// Boxes are a start and a count here, since `hyperslab.Box` is slow to make.
#include "basic_index.hpp"
#include "convert.hpp"
#include "index/box_index.hpp"
#include "write/encode.hpp"

namespace hyperslab::bindings {
namespace {

Corners to_corners(Extents start, Extents count) {
    if (start.size() != count.size() || start.size() > max_ndim) {
        throw py::value_error(concat("a box has at most ", max_ndim, " axes"));
    }
    return Corners(Box{std::move(start), std::move(count)});
}

py::tuple to_pair(BoxView view) {
    const Box box = view.box();
    return py::make_tuple(to_tuple(box.start), to_tuple(box.count));
}

/// The box of the usual write: an array of numbers in the dataset's type that fits it exactly.
std::optional<Corners> plain_box(py::handle key, py::handle values, const py::tuple& shape,
                                 const py::dtype& dtype) {
    const auto& numpy = py::detail::npy_api::get();
    if (Py_TYPE(values.ptr()) != numpy.PyArray_Type_ || shape.empty() || shape.size() > max_ndim) {
        return std::nullopt;
    }
    const auto array = py::reinterpret_borrow<py::array>(values);
    std::array<Index, max_ndim> extents{};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        extents[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape.ptr(), axis));
    }
    BasicIndex index;
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    if (std::string_view("biufc").find(dtype.kind()) == std::string_view::npos ||
        !numpy.PyArray_EquivTypes_(array.dtype().ptr(), dtype.ptr()) || array.size() == 0 ||
        !index.parse(key.ptr(), {extents.data(), shape.size()}) ||
        !std::ranges::equal(std::span(index.shape, index.result_ndim),
                            std::span(array.shape(), array.ndim()))) {
        return std::nullopt;
    }
    Corners box(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const AxisSelection& picks = index.selection.axes[axis];
        if (picks.count() > 1 && picks.step() != 1) return std::nullopt;
        box.lo(axis) = picks.coordinate(0);
        box.hi(axis) = box.lo(axis) + picks.count();
    }
    return box;
}

/// As `Table.from_outline` takes them.
py::array_t<Index> rows_of(const GrowingBoxIndex& index, Index writer) {
    const BoxList& boxes = index.boxes();
    py::array_t<Index> rows({boxes.size(), 2 * boxes.ndim() + 1});
    Index* next = rows.mutable_data();
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        for (std::size_t axis = 0; axis < boxes.ndim(); ++axis) *next++ = boxes[i].lo(axis);
        for (std::size_t axis = 0; axis < boxes.ndim(); ++axis) *next++ = boxes[i].count(axis);
        *next++ = writer;
    }
    return rows;
}

}  // namespace

void bind_geometry(py::module_ core) {
    py::class_<Slabs>(core, "Slabs")
        .def(py::init([](Extents start, Extents count, Index max_cells) {
            return Slabs(to_corners(std::move(start), std::move(count)).view(), max_cells);
        }))
        .def("next", [](Slabs& slabs) {
            const std::optional<BoxView> slab = slabs.next();
            return slab ? py::object(to_pair(*slab)) : py::none();
        });
    core.def("copy_dense", [](const py::array& cells, py::array room, int threads) {
        const auto ndim = static_cast<std::size_t>(cells.ndim());
        if (ndim > max_ndim) throw py::value_error("the array has too many axes");
        dense_cells(room, cells.size(), cells.itemsize());
        const BlockToEncode block{from_dtype(cells.dtype()),
                                  static_cast<const std::byte*>(cells.data()),
                                  {cells.shape(), ndim},
                                  {cells.strides(), ndim}};
        auto* const data = static_cast<std::byte*>(room.mutable_data());
        without_gil([&] { copy_dense(block, data, threads); });
    });
    core.def("plain_box",
             [](py::handle key, py::handle values, const py::tuple& shape, const py::dtype& dtype) {
                 const std::optional<Corners> box = plain_box(key, values, shape, dtype);
                 return box ? py::object(to_pair(box->view())) : py::none();
             });
    py::class_<GrowingBoxIndex>(core, "BoxIndex")
        .def(py::init<std::size_t>())
        .def("add_plain",
             [](GrowingBoxIndex& index, py::handle key, py::handle values, const py::tuple& shape,
                const py::dtype& dtype) {
                 const std::optional<Corners> box = plain_box(key, values, shape, dtype);
                 if (!box || shape.size() != index.boxes().ndim() ||
                     !index.find(box->view()).empty()) {
                     return false;
                 }
                 index.add(box->view());
                 return true;
             })
        .def("box",
             [](const GrowingBoxIndex& index, std::size_t number) {
                 if (number >= index.boxes().size()) throw py::index_error();
                 return to_pair(index.boxes()[number]);
             })
        .def("cut_to", &GrowingBoxIndex::cut_to)
        .def("rows", rows_of)
        .def("add",
             [](GrowingBoxIndex& index, Extents start, Extents count) {
                 index.add(to_corners(std::move(start), std::move(count)).view());
             })
        .def("find", [](GrowingBoxIndex& index, Extents start, Extents count) {
            return index.find(to_corners(std::move(start), std::move(count)).view());
        });
}

}  // namespace hyperslab::bindings
