#include "convert.hpp"
#include "index/coverage.hpp"
#include "points/point_list.hpp"
#include "points/point_mask.hpp"

namespace hyperslab::bindings {
namespace {

using Coordinates = py::array_t<Index, py::array::c_style>;

std::unique_ptr<PointList> make_point_list(const py::list& axes,
                                           const std::vector<std::size_t>& paired) {
    py::list others;
    for (const py::handle axis : axes) others.append(axis);
    std::vector<PointList::Axis> listed;
    for (const std::size_t axis : paired) {
        // Borrowed from `axes`, so no conversion may make a copy.
        if (!Coordinates::check_(axes[axis]))
            throw py::type_error("coordinates must be dense int64");
        const auto coordinates = py::reinterpret_borrow<Coordinates>(axes[axis]);
        listed.push_back(
            {axis, {coordinates.data(), static_cast<std::size_t>(coordinates.size())}});
        others[axis] = py::make_tuple(0, 0, 1);
    }
    return std::make_unique<PointList>(to_selection(others), std::move(listed));
}

/// Binds a method that writes a byte for each selected cell.
template <auto method>
void write_flags(const Points& self, const TableHandle& table, py::array out, int threads) {
    const ArrayView view = to_view(out, self.shape(), 1);
    without_gil([&] { (self.*method)(table, view, threads); });
}

void bind_cell_mask(py::module_ core) {
    py::class_<CellMask, std::shared_ptr<CellMask>>(core, "CellMask")
        .def(py::init([](const py::array& flags, int threads) {
            const BytesView bytes = dense_cells(flags, flags.size(), 1);
            // A small one is made in less time than it takes to hand over the GIL.
            if (bytes.size() <= 1U << 18) return std::make_shared<CellMask>(bytes);
            return without_gil([&] { return std::make_shared<CellMask>(bytes, threads); });
        }))
        .def_property_readonly("marked", &CellMask::marked)
        .def("narrowed",
             [](const CellMask& self, const CellMask& kept) {
                 if (kept.size() != self.marked()) throw py::value_error("the masks do not fit");
                 return std::make_shared<CellMask>(self.narrowed(kept));
             })
        .def("flags",
             [](const CellMask& self) {
                 py::array_t<bool> flags(self.size());
                 self.write_flags(0, self.size(),
                                  reinterpret_cast<std::uint8_t*>(flags.mutable_data()));
                 return flags;
             })
        .def("pack", [](const CellMask& self, const py::array& cells) {
            const std::size_t cell_bytes = from_dtype(cells.dtype()).size_bytes;
            const BytesView bytes = dense_cells(cells, self.size(), cell_bytes);
            py::array packed(cells.dtype(), self.marked());
            auto* const out = static_cast<std::byte*>(packed.mutable_data());
            without_gil([&] { self.pack(bytes.data(), out, cell_bytes); });
            return packed;
        });
}

}  // namespace

void bind_points(py::module_ core) {
    bind_cell_mask(core);
    py::class_<Points>(core, "Points")
        .def_property_readonly("shape", [](const Points& self) { return to_tuple(self.shape()); })
        .def("around",
             [](const Points& self, const TableHandle& table) {
                 const auto find = [&] { return find_coverage(table, self.around()); };
                 return table->blocks.size() <= 256 ? find() : without_gil(find);
             })
        .def("read",
             [](const Points& self, const TableHandle& table, py::array out,
                const ReadOptions& options) {
                 const ArrayView view = to_view(out, self.shape(), table->type.size_bytes);
                 return without_gil([&] { return self.read(table, view, options); });
             })
        .def("write_mask", write_flags<&Points::write_mask>)
        .def("write_conflicts", write_flags<&Points::write_conflicts>);
    py::class_<PointList, Points>(core, "PointList")
        .def(py::init(&make_point_list), py::keep_alive<1, 2>());
    py::class_<PointMask, Points>(core, "PointMask")
        .def(py::init([](const py::sequence& axes, std::shared_ptr<CellMask> mask) {
            return new PointMask(to_selection(axes), std::move(mask));
        }));
}

}  // namespace hyperslab::bindings
