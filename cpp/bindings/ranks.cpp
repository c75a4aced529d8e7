#include <algorithm>

#include "collective/block_edges.hpp"
#include "collective/collective.hpp"
#include "collective/pieces.hpp"
#include "collective/tiles.hpp"
#include "transport.hpp"

namespace hyperslab::bindings {
namespace {

Selection to_region(py::handle box) {
    const Box dense = from_box(box);
    const auto steps = box.attr("step").cast<Extents>();
    Selection region;
    for (std::size_t axis = 0; axis < dense.ndim(); ++axis) {
        region.axes.push_back(
            AxisSelection::range(dense.start[axis], dense.count.at(axis), steps.at(axis)));
    }
    return region;
}

Box picks_within(const Decomposition& decomposition, py::handle box) {
    Box picks = from_box(box);
    Selection::of(picks).check_within(decomposition.region().counts());
    return picks;
}

py::array_t<Index> corners_array(const BoxList& boxes) {
    return py::array_t<Index>({boxes.size(), std::size_t{2}, boxes.ndim()}, boxes[0].corners());
}

void bind_collective(py::module_ module) {
    py::class_<Decomposition>(module, "Decomposition")
        .def(py::init([](const TableHandle& table, py::handle box, int ranks, Extents grid,
                         Extents halo, std::vector<bool> periodic) {
            const Selection region = to_region(box);
            const Layout layout{std::move(grid), std::move(halo), std::move(periodic)};
            return without_gil([&] { return Decomposition(*table, region, ranks, layout); });
        }))
        .def("grid", [](const Decomposition& self) { return to_tuple(self.grid()); })
        .def("picks_of",
             [](const Decomposition& self, int rank) { return to_box(self.picks_of(rank)); })
        .def("surround", [](const Decomposition& self, py::handle picks) {
            const Placement placement = self.placement(picks_within(self, picks));
            return py::make_tuple(to_box(placement.box), to_tuple(placement.shape),
                                  to_tuple(placement.interior_start));
        });

    py::class_<CollectiveRead>(module, "CollectiveRead")
        .def(py::init(
            [](const TableHandle& table, const py::sequence& axes, const ReadOptions& options) {
                const Selection selection = to_selection(axes);
                return without_gil([&] { return CollectiveRead(table, selection, options); });
            }))
        .def(py::init([](const TableHandle& table, const Decomposition& decomposition,
                         py::handle box, const ReadOptions& options) {
            const Box picks = picks_within(decomposition, box);
            return without_gil(
                [&] { return CollectiveRead(table, decomposition, picks, options); });
        }))
        .def("into",
             [](const CollectiveRead& self, py::handle transport, py::array out) {
                 const ArrayView view = to_view(out, self.shape(), self.table().type.size_bytes);
                 return to_messages(on_ranks(
                     transport, [&](const Communicator& comm) { return self.into(comm, view); }));
             })
        .def("write_mask", [](const CollectiveRead& self, py::array out) {
            const ArrayView view = to_view(out, self.shape(), 1);
            without_gil([&] { self.write_mask(view); });
        });
}

py::tuple pieces_of(py::handle transport, const TableHandle& table, const py::sequence& axes,
                    Index max_cells, const Extents& halo, const ReadOptions& options,
                    bool readable) {
    const Selection selection = to_selection(axes);
    if (!halo.empty() && halo.size() != table->ndim())
        throw py::value_error("a halo needs a width for each axis");
    const Pieces pieces = on_ranks(transport, [&](const Communicator& comm) {
        return find_pieces(comm, table, selection, max_cells, halo, options, readable);
    });
    return py::make_tuple(corners_array(pieces.boxes), to_messages(pieces.warnings));
}

/// One rank's tiles, and how many threads may work on them.
py::tuple cache_tiles_of(const TableHandle& table, const py::sequence& axes, int rank, int ranks,
                         Index cell_bytes, Index tile_bytes, int threads) {
    const Selection selection = to_selection(axes);
    const BoxList tiles = without_gil(
        [&] { return find_cache_tiles(*table, selection, rank, ranks, {cell_bytes, tile_bytes}); });
    return py::make_tuple(corners_array(tiles), count_lanes(*table, tiles, cell_bytes, threads));
}

std::vector<Extents> block_edges_of(const TableHandle& table) {
    const Selection all = Selection::all(table->shape);
    const std::vector<std::uint32_t> blocks = table->find(all);
    std::vector<Extents> edges(table->ndim());
    for (std::size_t axis = 0; axis < edges.size(); ++axis) {
        edges[axis] = find_block_edges(table->boxes, blocks, all.space().view(), axis);
    }
    return edges;
}

std::uint64_t largest_decoded_bytes(const TableHandle& table) {
    std::uint64_t largest = 0;
    for (std::size_t block = 0; block < table->blocks.size(); ++block) {
        if (table->blocks[block].codec == BlockRecord::plain) continue;
        largest = std::max(largest, table->decoded_bytes(block));
    }
    return largest;
}

}  // namespace

void bind_ranks(py::module_ module) {
    bind_collective(module);
    module.def("pieces", pieces_of);
    module.def("cache_tiles", cache_tiles_of);
    module.def("block_edges", block_edges_of);
    module.def("largest_decoded_bytes", largest_decoded_bytes);
}

}  // namespace hyperslab::bindings
