// The reductions of a `Dataset`.
#include <algorithm>
#include <stdexcept>

#include "api/calls.hpp"
#include "api/delivery.hpp"
#include "api/together.hpp"
#include "reduce/axis_reducer.hpp"
#include "reduce/histogram.hpp"
#include "reduce/reduce.hpp"
#include "reduce/summary.hpp"

namespace hyperslab {
namespace {

/// Runs the reducer that `make(selection)` gives, or refuses to give.
template <class Make>
auto run_reducer(const Session& session, const Array& array, const char* call,
                 const std::string& arguments, const Box& region, const ReadOptions& options,
                 const Make& make) {
    const Communicator& comm = *session.comm;
    const TablePtr stored = begin_call(comm, call, array, arguments, options);
    decltype(make(Selection())) reducer;
    TablePtr table = stored;
    Selection selection;
    ReadOptions own = with_threads(options, comm);
    together(comm, stored, [&] {
        selection = select_region(table, region);
        reducer = make(selection);
        if (array.needs_conversion()) {
            throw UnsupportedError(table->label() + " has integers that do not fill their cells");
        }
        if (own.fill_value.size() == table->type.size_bytes) {
            deliver_cells(own.fill_value, table->type, own.fill_value, table->type);
        }
    });
    Warnings warnings;
    together(comm, table,
             [&] { warnings = hyperslab::reduce(comm, table, selection, {own}, *reducer); });
    session.warn_once(warnings);
    return reducer;
}

}  // namespace

Stats Dataset::stats(const Box& region, const ReadOptions& options) const {
    const std::string arguments = describe(region);
    const auto make = [&](const Selection& /*selection*/) {
        return std::make_unique<Summarizer>(std::vector{array_->stored_type()});
    };
    return run_reducer(*node().session, *array_, "stats", arguments, region, options, make)
        ->summaries()[0]
        .stats();
}

std::vector<Index> Dataset::histogram(const Box& region, const std::vector<double>& edges,
                                      const ReadOptions& options) const {
    const std::string arguments = concat(describe(region), ", edges with checksum ", digest(edges));
    const auto counter =
        run_reducer(*node().session, *array_, "histogram", arguments, region, options,
                    [&](const Selection& /*selection*/) {
                        const Binning binning(array_->stored_type(), {edges.begin(), edges.end()});
                        return std::make_unique<BinCounter>(std::vector{binning}, false);
                    });
    return {counter->counts().begin(), counter->counts().end()};
}

Extents Dataset::reduce_into(Op op, const Box& region, const std::vector<std::size_t>& axes,
                             const Extents* factors, const ReadOptions& options, bool skip_nans,
                             const Destination& out) const {
    const std::string arguments = concat(describe(region), ", op ", static_cast<int>(op), ", axes ",
                                         to_string(Extents(axes.begin(), axes.end())), ", factors ",
                                         to_string(factors != nullptr ? *factors : Extents()),
                                         ", skip_nans ", static_cast<int>(skip_nans));
    Extents shape;
    const auto reducer = run_reducer(
        *node().session, *array_, "reduce", arguments, region, options,
        [&](const Selection& selection) {
            const Extents counts = selection.counts();
            const Extents runs = factors != nullptr ? *factors : Extents(counts.size(), 1);
            AxisReduction reduction{.op = op,
                                    .type = array_->stored_type(),
                                    .grouping = {},
                                    .skip_nans = skip_nans,
                                    .result_type = out.type};
            for (std::size_t axis = 0; axis < std::min(counts.size(), runs.size()); ++axis) {
                const bool reduced = std::ranges::count(axes, axis) > 0;
                reduction.grouping.push_back(reduced ? AxisGroups::all(counts[axis])
                                                     : AxisGroups::runs(counts[axis], runs[axis]));
                if (!reduced) shape.push_back(reduction.grouping.back().count);
            }
            if (runs.size() != counts.size() || shape.size() + axes.size() != counts.size() ||
                std::ranges::any_of(runs, [](Index factor) { return factor < 1; })) {
                throw std::invalid_argument(
                    concat(node().label(), " has ", counts.size(),
                           " axes: name each at most once, or give each a positive factor"));
            }
            if ((op == Op::min || op == Op::max) && cell_count(counts) == 0 &&
                cell_count(shape) > 0) {
                throw std::invalid_argument(
                    concat(node().label(), ": no cells have no min or max"));
            }
            reduction.result = out.memory(cell_count(shape)).data();
            return AxisReducer::make(std::move(reduction));
        });
    if (!reducer->overflows().empty()) {
        throw std::overflow_error(concat(node().label(), ": the type ", type_name(out.type),
                                         " does not hold the result"));
    }
    return shape;
}

}  // namespace hyperslab
