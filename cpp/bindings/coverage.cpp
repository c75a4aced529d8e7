#include "index/coverage.hpp"

#include "convert.hpp"
#include "index/lazy_table.hpp"
#include "index/listing.hpp"
#include "index/report.hpp"
#include "read/conflicts.hpp"
#include "read/read.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

/// The inverse of `to_selection`.
py::list axes_of(const Coverage& coverage) {
    py::list axes;
    for (const AxisSelection& axis : coverage.state().selection.axes) {
        if (axis.coordinates() == nullptr) {
            axes.append(py::make_tuple(axis.coordinate(0), axis.count(), axis.step()));
            continue;
        }
        py::array_t<Index> list(axis.count());
        for (Index pick = 0; pick < axis.count(); ++pick) {
            list.mutable_data()[axis.positions() != nullptr ? axis.positions()[pick] : pick] =
                axis.coordinate(pick);
        }
        axes.append(list);
    }
    return axes;
}

/// The boxes, and whether they are all.
py::tuple gaps_of(const Coverage& coverage, bool brief) {
    const auto found =
        without_gil([&] { return list_gaps(coverage, brief ? report_limit : SIZE_MAX); });
    py::list gaps;
    for (const Box& gap : found.items) gaps.append(to_box(gap));
    return py::make_tuple(gaps, found.whole);
}

py::tuple overlaps_of(const Coverage& coverage, bool brief) {
    const auto found =
        without_gil([&] { return list_overlaps(coverage, brief ? report_limit : SIZE_MAX); });
    py::list overlaps;
    for (const Overlap& overlap : found.items) {
        overlaps.append(py::make_tuple(to_box(overlap.box), py::tuple(py::cast(overlap.blocks))));
    }
    return py::make_tuple(overlaps, found.whole);
}

Index conflicts_of(const Coverage& coverage, int threads) {
    return without_gil([&] { return count_conflicts(coverage, threads, nullptr); });
}

}  // namespace

void bind_coverage(py::module_ core) {
    py::class_<Coverage>(core, "Coverage")
        .def(py::init([](const TableHandle& table, const py::sequence& axes) {
            Selection selection = to_selection(axes);
            return without_gil(
                [&] { return ready_to_list(find_coverage(table, std::move(selection))); });
        }))
        .def_property_readonly("table",
                               [](const Coverage& c) { return to_handle(c.state().table); })
        .def_property_readonly("selected_cells", &Coverage::selected_cells)
        .def_property_readonly("missing_cells", &Coverage::missing_cells)
        .def_property_readonly("overlap_cells", &Coverage::overlap_cells)
        .def("outside_cells", &Coverage::outside_cells)
        .def("axes", axes_of)
        .def("gaps", gaps_of, "brief"_a)
        .def("overlaps", overlaps_of, "brief"_a)
        .def("blocks_beside",
             [](const Coverage& coverage, py::handle box) {
                 const Box around = from_box(box);
                 Selection::of(around).check_within(coverage.state().table->shape);
                 return without_gil(
                     [&] { return blocks_beside(*whole_table(coverage.state().table), around); });
             })
        .def("report",
             [](const Coverage& c) { return to_message(without_gil([&] { return c.report(); })); })
        .def("write_mask",
             [](const Coverage& coverage, py::array out) {
                 const ArrayView view = to_view(out, coverage.state().selection.counts(), 1);
                 without_gil([&] { write_mask(coverage.state(), view); });
             })
        .def("judge_gaps",
             [](const Coverage& coverage, const ReadOptions& options) {
                 warn(judge_gaps(coverage, options.on_gap));
             })
        .def("conflicts", conflicts_of, "threads"_a);
}

}  // namespace hyperslab::bindings
