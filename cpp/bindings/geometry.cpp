// Boxes are a start and a count here, since `hyperslab.Box` is slow to make.
#include "convert.hpp"
#include "index/box_index.hpp"

namespace hyperslab::bindings {
namespace {

Corners to_corners(Extents start, Extents count) {
    if (start.size() != count.size() || start.size() > max_ndim) {
        throw py::value_error(concat("a box has at most ", max_ndim, " axes"));
    }
    return Corners(Box{std::move(start), std::move(count)});
}

}  // namespace

void bind_geometry(py::module_ core) {
    py::class_<Slabs>(core, "Slabs")
        .def(py::init([](Extents start, Extents count, Index max_cells) {
            return Slabs(to_corners(std::move(start), std::move(count)).view(), max_cells);
        }))
        .def("next", [](Slabs& slabs) {
            const std::optional<BoxView> slab = slabs.next();
            if (!slab) return py::object(py::none());
            const Box box = slab->box();
            return py::object(py::make_tuple(to_tuple(box.start), to_tuple(box.count)));
        });
    py::class_<GrowingBoxIndex>(core, "BoxIndex")
        .def(py::init<std::size_t>())
        .def("add",
             [](GrowingBoxIndex& index, Extents start, Extents count) {
                 index.add(to_corners(std::move(start), std::move(count)).view());
             })
        .def("find", [](GrowingBoxIndex& index, Extents start, Extents count) {
            return index.find(to_corners(std::move(start), std::move(count)).view());
        });
}

}  // namespace hyperslab::bindings
