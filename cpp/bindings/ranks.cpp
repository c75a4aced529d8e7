#include <algorithm>

#include "collective/block_edges.hpp"
#include "collective/collective.hpp"
#include "collective/pieces.hpp"
#include "comm/agreement.hpp"
#include "convert.hpp"
#include "reduce/histogram.hpp"
#include "reduce/summary.hpp"

namespace hyperslab::bindings {
namespace {

/// Calls a `hyperslab._ranks.transport.Transport`, which it borrows, taking the GIL each time.
class PythonCommunicator final : public Communicator {
   public:
    explicit PythonCommunicator(py::handle transport)
        : transport_(transport),
          rank_(transport.attr("rank").cast<int>()),
          size_(transport.attr("size").cast<int>()) {}

    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return size_; }

    void broadcast(MutableBytesView data, int root) const override {
        const WithGil gil;
        call_python(transport_.attr("broadcast"), memory(data), root);
    }
    void all_reduce(std::span<std::int64_t> numbers, Reduction reduction) const override {
        const WithGil gil;
        call_python(transport_.attr(reduction == Reduction::sum ? "sum" : "minimum"),
                    memory(numbers));
    }
    void all_gather(BytesView own, MutableBytesView gathered) const override {
        const WithGil gil;
        call_python(transport_.attr("all_gather"), memory(own), memory(gathered));
    }
    void all_to_all(BytesView sent, std::span<const int> sent_bytes, MutableBytesView received,
                    std::span<const int> received_bytes) const override {
        const WithGil gil;
        call_python(transport_.attr("all_to_all"), memory(sent), list(sent_bytes), memory(received),
                    list(received_bytes));
    }

   private:
    template <class Item>
    static py::memoryview memory(std::span<Item> items) {
        return py::memoryview::from_memory(items.data(),
                                           static_cast<py::ssize_t>(items.size_bytes()));
    }
    static std::vector<int> list(std::span<const int> items) {
        return {items.begin(), items.end()};
    }

    py::handle transport_;
    int rank_;
    int size_;
};

/// Runs `work(communicator)` without the GIL. A transport of None means one rank.
template <class Work>
auto on_ranks(py::handle transport, const Work& work) {
    const auto comm = transport.is_none() ? serial_communicator()
                                          : std::make_shared<const PythonCommunicator>(transport);
    try {
        return without_gil([&] { return work(*comm); });
    } catch (const PeerFailure& failure) {
        py::set_error(py::module_::import("hyperslab._ranks.agreement").attr("PeerFailure"),
                      failure.what());
        throw py::error_already_set();
    }
}

py::list to_messages(const Warnings& warnings) {
    py::list messages;
    for (const std::string& warning : warnings) messages.append(to_message(warning));
    return messages;
}

py::object to_int(Wide number) {
    return (py::int_(static_cast<std::int64_t>(number >> 64)) << py::int_(64)) +
           py::int_(static_cast<std::uint64_t>(number));
}

void bind_collective(py::module_ module) {
    py::class_<Decomposition>(module, "Decomposition")
        .def(py::init([](const TableHandle& table, py::handle box, int ranks, Extents grid,
                         Extents halo, std::vector<bool> periodic) {
            const Box region = from_box(box);
            const Layout layout{std::move(grid), std::move(halo), std::move(periodic)};
            return without_gil([&] { return Decomposition(*table, region, ranks, layout); });
        }))
        .def("grid", [](const Decomposition& self) { return to_tuple(self.grid()); })
        .def("placement", [](const Decomposition& self, int rank) {
            const Placement placement = self.placement(rank);
            return py::make_tuple(to_box(placement.box), to_tuple(placement.shape),
                                  to_tuple(placement.interior_start));
        });

    py::class_<CollectiveRead>(module, "CollectiveRead")
        .def(py::init(
            [](const TableHandle& table, const py::sequence& axes, const ReadOptions& options) {
                const Selection selection = to_selection(axes);
                return without_gil([&] { return CollectiveRead(table, selection, options); });
            }))
        .def(py::init([](const TableHandle& table, const Decomposition& decomposition, int rank,
                         const ReadOptions& options) {
            return without_gil([&] { return CollectiveRead(table, decomposition, rank, options); });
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
                    Index max_cells, const ReadOptions& options, bool readable) {
    const Selection selection = to_selection(axes);
    const Pieces pieces = on_ranks(transport, [&](const Communicator& comm) {
        return find_pieces(comm, table, selection, max_cells, options, readable);
    });
    const py::array_t<Index> corners({pieces.boxes.size(), std::size_t{2}, table->ndim()},
                                     pieces.boxes[0].corners());
    return py::make_tuple(corners, to_messages(pieces.warnings));
}

py::list reduce_table(Reducer& self, py::handle transport, const TableHandle& table,
                      const py::sequence& axes, const ReadOptions& read, bool skip_gaps,
                      const py::object& progress) {
    const Selection selection = to_selection(axes);
    const ReduceOptions options{read, skip_gaps, [&progress](double done, double total) {
                                    const WithGil gil;
                                    call_python(progress, done, total);
                                }};
    return to_messages(on_ranks(transport, [&](const Communicator& comm) {
        return reduce(comm, table, selection, options, self);
    }));
}

void add_cells(Reducer& self, py::array cells) {
    const ArrayView view = to_view(cells, Extents{cells.size()}, self.type().size_bytes);
    if ((cells.flags() & py::array::c_style) == 0) throw py::value_error("cells must be dense");
    const MutableBytesView bytes(view.data, cells.nbytes());
    const WithoutGil released;
    self.add(0, bytes);
    self.settle();
}

void bind_reducers(py::module_ module) {
    py::class_<Reducer>(module, "Reducer")
        .def("reduce", reduce_table)
        .def("add", add_cells)
        .def("combine", [](Reducer& self, py::handle transport) {
            on_ranks(transport, [&](const Communicator& comm) { self.combine(comm); });
        });
    py::class_<Summarizer, Reducer>(module, "Summarizer")
        .def(py::init([](const py::dtype& dtype) { return new Summarizer(from_dtype(dtype)); }))
        .def("stats",
             [](const Summarizer& self) {
                 const Stats s = self.summary().stats();
                 return py::make_tuple(s.count, s.nans, s.min, s.max, s.sum, s.mean, s.std);
             })
        .def("exact", [](const Summarizer& self) {
            const Summary& s = self.summary();
            return py::make_tuple(to_int(s.exact_min), to_int(s.exact_max), to_int(s.exact_sum));
        });
    py::class_<BinCounter, Reducer>(module, "BinCounter")
        .def(py::init([](const py::dtype& dtype,
                         const py::array_t<long double, py::array::c_style>& edges) {
            return new BinCounter(from_dtype(dtype), {edges.data(), edges.data() + edges.size()});
        }))
        .def("counts", &BinCounter::counts);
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
    bind_reducers(module);
    module.def("pieces", pieces_of);
    module.def("block_edges", block_edges_of);
    module.def("largest_decoded_bytes", largest_decoded_bytes);
}

}  // namespace hyperslab::bindings
