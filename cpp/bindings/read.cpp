#include "read/read.hpp"

#include <optional>

#include "basic_index.hpp"
#include "convert.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

ReadOptions make_options(const std::string& on_gap, const std::string& on_overlap,
                         const py::bytes& fill_value, int threads) {
    const BytesView fill = view_of(fill_value);
    ReadOptions options{.fill_value = Bytes(fill.begin(), fill.end()), .threads = threads};
    if (on_gap != "raise") options.on_gap = on_gap == "warn" ? OnGap::warn : OnGap::fill;
    if (on_overlap != "warn") {
        options.on_overlap = on_overlap == "raise" ? OnOverlap::raise : OnOverlap::last;
    }
    return options;
}

void check_cell_size(const BlockTable& table, const py::dtype& dtype) {
    if (from_dtype(dtype).size_bytes != table.type.size_bytes) {
        throw py::value_error(concat(table.label(), ": the type does not fit the stored cells"));
    }
}

/// Issues the first few, since one fault tends to repeat in every step or member.
void warn_briefly(Warnings warnings) {
    constexpr std::size_t shown = 4;
    if (warnings.size() > shown) {
        warnings[shown - 1] +=
            concat("\n", warnings.size() - shown, " more warnings are not shown.");
        warnings.resize(shown);
    }
    warn(warnings);
}

py::object read_basic(const TableHandle& table, const py::dtype& dtype, const ReadOptions& options,
                      py::handle key) {
    BasicIndex index;
    if (table->local || !index.parse(key.ptr(), table->shape)) return py::none();
    check_cell_size(*table, dtype);
    const auto plan = [&] { return Read(table, std::move(index.selection), options); };
    // Planning among a few blocks takes less time than handing over the GIL.
    const bool is_direct = !table->lazy && table->source_storages.empty();
    const Read read = table->blocks.size() <= 16 && is_direct ? plan() : without_gil(plan);

    py::array result = empty_array(dtype, index.shape, index.result_ndim);
    ArrayView view{static_cast<std::byte*>(result.mutable_data()), Extents(table->ndim())};
    for (std::size_t axis = 0, kept = 0; axis < table->ndim(); ++axis) {
        if ((index.dropped_axes >> axis & 1U) == 0) view.strides[axis] = result.strides()[kept++];
    }
    warn(without_gil([&] { return read.into(view); }));
    if (index.result_ndim == 0 && !index.has_ellipsis) return result[py::tuple()];
    return result;
}

/// The same selection of several arrays, planned, to be stacked along a new first axis.
class StackedRead {
   public:
    StackedRead(const std::vector<TableHandle>& tables, const py::sequence& axes,
                const ReadOptions& options)
        : threads_(options.threads) {
        const Selection selection = to_selection(axes);
        shape_ = selection.counts();
        shape_.insert(shape_.begin(), static_cast<Index>(tables.size()));
        const WithoutGil released;
        reads_.reserve(tables.size());
        for (const TableHandle& table : tables) reads_.emplace_back(table, selection, options);
    }

    void into(py::array out) const {
        for (const Read& read : reads_) check_cell_size(read.plan().table(), out.dtype());
        const std::vector<ArrayView> layers = layers_of(out);
        warn_briefly(without_gil([&] { return read_all(reads_, layers, threads_); }));
    }

    void write_mask(py::array out) const {
        if (out.itemsize() != 1) throw py::value_error("a mask has one byte per cell");
        const std::vector<ArrayView> layers = layers_of(out);
        const WithoutGil released;
        for (std::size_t i = 0; i < reads_.size(); ++i) {
            hyperslab::write_mask(reads_[i].plan().state(), layers[i]);
        }
    }

   private:
    std::vector<ArrayView> layers_of(py::array& out) const {
        const ArrayView whole = to_view(out, shape_, static_cast<std::size_t>(out.itemsize()));
        std::vector<ArrayView> layers;
        layers.reserve(reads_.size());
        for (Index i = 0; i < shape_[0]; ++i) {
            layers.push_back({whole.data + i * whole.strides[0],
                              Extents(whole.strides.begin() + 1, whole.strides.end())});
        }
        return layers;
    }

    std::vector<Read> reads_;
    Extents shape_;
    int threads_;
};

using WholeRequest = std::tuple<TableHandle, py::dtype, const ReadOptions*>;

std::vector<py::array> read_whole(const std::vector<WholeRequest>& requests, int threads) {
    std::vector<Read> reads;
    reads.reserve(requests.size());
    without_gil([&] {
        for (const auto& [table, dtype, options] : requests) {
            reads.emplace_back(table, Selection::all(table->shape), *options);
        }
    });
    std::vector<py::array> results;
    std::vector<ArrayView> views;
    for (const auto& [table, dtype, options] : requests) {
        check_cell_size(*table, dtype);
        results.push_back(empty_array(dtype, table->shape.data(), static_cast<int>(table->ndim())));
        views.push_back(to_view(results.back(), table->shape, table->type.size_bytes));
    }
    warn_briefly(without_gil([&] { return read_all(reads, views, threads); }));
    return results;
}

}  // namespace

void bind_read(py::module_ core) {
    py::class_<ReadOptions>(core, "ReadOptions")
        .def(py::init(&make_options), "on_gap"_a, "on_overlap"_a, "fill_value"_a, "threads"_a)
        .def_readonly("threads", &ReadOptions::threads)
        .def_property_readonly("on_gap",
                               [](const ReadOptions& options) {
                                   if (options.on_gap == OnGap::raise) return "raise";
                                   return options.on_gap == OnGap::warn ? "warn" : "fill";
                               })
        .def("gap_advice", [](const ReadOptions& options) { return gap_advice(options.on_gap); });
    py::class_<StackedRead>(core, "StackedRead")
        .def(py::init<const std::vector<TableHandle>&, const py::sequence&, const ReadOptions&>())
        .def("into", &StackedRead::into)
        .def("write_mask", &StackedRead::write_mask);
    core.def("read_basic", read_basic);
    core.def("read_whole", read_whole);
}

}  // namespace hyperslab::bindings
