#include "reduce/reduce.hpp"

#include "reduce/axis_reducer.hpp"
#include "reduce/histogram.hpp"
#include "reduce/summary.hpp"
#include "transport.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

py::object to_int(Wide number) {
    return (py::int_(static_cast<std::int64_t>(number >> 64)) << py::int_(64)) +
           py::int_(static_cast<std::uint64_t>(number));
}

py::list reduce_table(Reducer& self, py::handle transport, const TableHandle& table,
                      const py::sequence& axes, const ReadOptions& read, bool skip_gaps,
                      const py::object& progress, const py::object& feed, Index cell_bytes,
                      Index tile_bytes) {
    const Selection selection = to_selection(axes);
    const ReduceOptions options{read, skip_gaps, [&progress](double done, double total) {
                                    const WithGil gil;
                                    call_python(progress, done, total);
                                }};
    const auto add = [&feed](std::size_t slot, BoxView picks, int threads) {
        const WithGil gil;
        const Box box = picks.box();
        call_python(feed, slot, to_tuple(box.start), to_tuple(box.count), threads);
    };
    const Feed fed{add, {std::max<Index>(cell_bytes, 1), tile_bytes}};
    const Feed* const chosen = feed.is_none() ? nullptr : &fed;
    return to_messages(on_ranks(transport, [&](const Communicator& comm) {
        return reduce(comm, table, selection, options, self, chosen);
    }));
}

/// For a feed, with the slot and the box that it was given.
void add_tile(Reducer& self, std::size_t slot, Extents start, Extents count,
              const std::vector<py::array>& columns, const CellMask* kept,
              const std::optional<py::array>& weights) {
    const Corners box(Box{std::move(start), std::move(count)});
    const Index cells = kept != nullptr ? kept->marked() : box.view().size();
    if (slot >= Reducer::slots || columns.size() != self.types().size() ||
        weights.has_value() != self.weighted() ||
        (kept != nullptr && kept->size() != box.view().size())) {
        throw py::value_error("the tile does not fit the reducer");
    }
    std::vector<BytesView> views;
    views.reserve(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
        views.push_back(dense_cells(columns[i], cells, self.types()[i].size_bytes));
    }
    const double* const weighing =
        weights ? numbers_in<double>(dense_cells(*weights, cells, sizeof(double))).data() : nullptr;
    const WithoutGil released;
    self.add(slot, {box.view(), views, kept, weighing});
}

/// `groups` has for each axis its picks, and its factor: 0 for all picks, and below 0 if the short
/// group comes first.
std::unique_ptr<AxisReducer> make_axis_reducer(const std::string& op, const py::dtype& dtype,
                                               const std::vector<std::pair<Index, Index>>& groups,
                                               bool skip_nans, bool weighted, py::array result,
                                               py::array empty) {
    AxisReduction reduction{op_named(op), from_dtype(dtype), {}, skip_nans, weighted};
    Extents shape;
    for (const auto& [picks, factor] : groups) {
        reduction.grouping.push_back(factor == 0
                                         ? AxisGroups::all(picks)
                                         : AxisGroups::runs(picks, std::abs(factor), factor < 0));
        shape.push_back(reduction.grouping.back().count);
    }
    reduction.result_type = from_dtype(result.dtype());
    dense_cells(result, cell_count(shape), reduction.result_type.size_bytes);
    reduction.result = static_cast<std::byte*>(result.mutable_data());
    if (empty.size() > 0) {
        dense_cells(empty, cell_count(shape), 1);
        reduction.empty = static_cast<std::byte*>(empty.mutable_data());
    }
    return AxisReducer::make(std::move(reduction));
}

using Edges = py::array_t<long double, py::array::c_style>;

}  // namespace

void bind_reduce(py::module_ module) {
    py::class_<Reducer>(module, "Reducer")
        .def("reduce", reduce_table, "transport"_a, "table"_a, "axes"_a, "options"_a, "skip_gaps"_a,
             "progress"_a, "feed"_a = py::none(), "cell_bytes"_a = 0,
             "tile_bytes"_a = TileSize{1}.tile_bytes)
        .def("add", add_tile);
    py::class_<Summarizer, Reducer>(module, "Summarizer")
        .def(py::init([](const std::vector<py::dtype>& dtypes) {
            std::vector<DataType> types(dtypes.size());
            std::ranges::transform(dtypes, types.begin(), from_dtype);
            return new Summarizer(std::move(types));
        }))
        .def("stats",
             [](const Summarizer& self, std::size_t column) {
                 const Stats s = self.summaries().at(column).stats();
                 return py::make_tuple(s.count, s.nans, s.min, s.max, s.sum, s.mean, s.std);
             })
        .def("exact", [](const Summarizer& self, std::size_t column) {
            const Summary& s = self.summaries().at(column);
            return py::make_tuple(to_int(s.exact_min), to_int(s.exact_max), to_int(s.exact_sum));
        });
    py::class_<BinCounter, Reducer>(module, "BinCounter")
        .def(py::init([](const std::vector<std::pair<py::dtype, Edges>>& axes, bool weighted) {
            std::vector<Binning> binnings;
            binnings.reserve(axes.size());
            for (const auto& [dtype, edges] : axes) {
                binnings.emplace_back(from_dtype(dtype),
                                      std::vector(edges.data(), edges.data() + edges.size()));
            }
            return new BinCounter(std::move(binnings), weighted);
        }))
        .def("sums", [](const BinCounter& self) -> py::array {
            if (self.weighted())
                return py::array_t<double>(std::ssize(self.weights()), self.weights().data());
            return py::array_t<Index>(std::ssize(self.counts()), self.counts().data());
        });
    py::class_<AxisReducer, Reducer>(module, "AxisReducer")
        .def(py::init(&make_axis_reducer), py::keep_alive<1, 7>(), py::keep_alive<1, 8>())
        .def("overflows", [](const AxisReducer& self) {
            py::dict exact;
            for (const auto& [place, value] : self.overflows())
                exact[py::int_(place)] = to_int(value);
            return exact;
        });
}

}  // namespace hyperslab::bindings
