#include "hyperslab/dataset.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "api/open_file.hpp"
#include "api/together.hpp"
#include "collective/collective.hpp"
#include "index/composed.hpp"
#include "reduce/axis_reducer.hpp"
#include "reduce/histogram.hpp"
#include "reduce/reduce.hpp"
#include "reduce/summary.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

std::string type_name(const DataType& type) {
    return concat(std::string(1, static_cast<char>(type.kind)), type.size_bytes);
}

bool can_hold(const DataType& wanted, const DataType& stored) {
    using enum DataType::Kind;
    return wanted.size_bytes == stored.size_bytes &&
           (wanted.kind == stored.kind || wanted.kind == opaque ||
            (stored.kind == boolean && wanted.kind == unsigned_integer));
}

ReadOptions with_threads(ReadOptions options, const Communicator& comm) {
    if (options.threads <= 0) {
        options.threads = std::min(default_threads(), default_threads(comm.ranks_on_node()));
    }
    return options;
}

template <class Values>
std::string checksum(const Values& values) {
    const BytesView bytes = std::as_bytes(std::span(values));
    return concat(
        std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

/// Unlike `to_string`, safe for a box that has not been checked yet.
std::string describe(const Box& box) {
    return concat("start ", to_string(box.start), ", count ", to_string(box.count));
}

std::string describe(const char* call, const BlockTable& table, const std::string& arguments,
                     const ReadOptions& options) {
    return concat(call, "(", table.label(), ", ", arguments, ", on_gap ",
                  static_cast<int>(options.on_gap), ", on_overlap ",
                  static_cast<int>(options.on_overlap), ", fill_value with checksum ",
                  checksum(options.fill_value), ")");
}

void finish(const OpenFile& file, const TablePtr& table, const CollectiveRead& read,
            std::byte* memory) {
    Warnings warnings;
    together(*file.comm, table, [&] {
        warnings =
            read.into(*file.comm, ArrayView::dense(memory, read.shape(), table->type.size_bytes));
    });
    file.warn_once(warnings);
}

/// Runs the reducer that `make(selection)` gives, or refuses to give.
template <class Make>
auto run_reducer(const OpenFile& file, const TablePtr& stored, const Box& region,
                 const ReadOptions& options, const Make& make) {
    decltype(make(Selection())) reducer;
    TablePtr table = stored;
    Selection selection;
    together(*file.comm, stored, [&] {
        if (stored->local) table = join_blocks(stored);
        selection = stored->local ? Selection::all(table->shape) : Selection::of(region);
        selection.check_within(table->shape);
        reducer = make(selection);
    });
    Warnings warnings;
    together(*file.comm, table, [&] {
        warnings = hyperslab::reduce(*file.comm, table, selection,
                                     {with_threads(options, *file.comm)}, *reducer);
    });
    file.warn_once(warnings);
    return reducer;
}

}  // namespace

const Extents& Dataset::shape() const { return table_->shape; }
DataType Dataset::type() const { return table_->type; }
bool Dataset::is_local() const { return table_->local; }
std::size_t Dataset::block_count() const { return table_->blocks.size(); }
Dataset Dataset::block(std::size_t number) const { return {file_, single_block(*table_, number)}; }

Coverage Dataset::coverage(const Box& box) const {
    return find_coverage(table_, Selection::of(box));
}

std::byte* Dataset::allocate(const Destination& out, ExtentsView shape) const {
    if (!can_hold(out.type, table_->type)) {
        throw std::invalid_argument(concat(table_->label(), " has cells of type ",
                                           type_name(table_->type), ", not ", type_name(out.type)));
    }
    const auto cells = static_cast<std::size_t>(cell_count(shape));
    const MutableBytesView memory = out.memory(cells);
    if (const std::size_t room = memory.size() / out.type.size_bytes; room != cells) {
        throw std::invalid_argument(
            concat(table_->label(), ": the box has ", cells, " cells, but the output has ", room));
    }
    return memory.data();
}

void Dataset::read_alone(const Box& box, const ReadOptions& options, const Destination& out) const {
    const Read read(table_, Selection::of(box), with_threads(options, *file_->comm));
    file_->warn(
        read.into(ArrayView::dense(allocate(out, box.count), box.count, out.type.size_bytes)));
}

void Dataset::read_together(const Box& box, const ReadOptions& options,
                            const Destination& out) const {
    const Communicator& comm = *file_->comm;
    require_same(comm, describe("read_collective", *table_, "any box", options));
    std::optional<CollectiveRead> read;
    std::byte* memory = nullptr;
    together(comm, table_, [&] {
        read.emplace(table_, Selection::of(box), with_threads(options, comm));
        memory = allocate(out, read->shape());
    });
    finish(*file_, table_, *read, memory);
}

Placement Dataset::read_part(const Box& region, const Layout& layout, const ReadOptions& options,
                             const Destination& out) const {
    const Communicator& comm = *file_->comm;
    const Extents periodic(layout.periodic.begin(), layout.periodic.end());
    const std::string arguments =
        concat(describe(region), ", grid ", to_string(layout.grid), ", halo ",
               to_string(layout.halo), ", periodic ", to_string(periodic));
    require_same(comm, describe("distribute", *table_, arguments, options));
    Placement placement;
    std::optional<CollectiveRead> read;
    std::byte* memory = nullptr;
    together(comm, table_, [&] {
        const Decomposition decomposition(*table_, Selection::of(region), comm.size(), layout);
        const Box picks = decomposition.picks_of(comm.rank());
        placement = decomposition.placement(picks);
        read.emplace(table_, decomposition, picks, with_threads(options, comm));
        memory = allocate(out, read->shape());
    });
    finish(*file_, table_, *read, memory);
    return placement;
}

Stats Dataset::stats(const Box& region, const ReadOptions& options) const {
    require_same(*file_->comm, describe("stats", *table_, describe(region), options));
    const auto make = [&](const Selection& /*selection*/) {
        return std::make_unique<Summarizer>(std::vector{table_->type});
    };
    return run_reducer(*file_, table_, region, options, make)->summaries()[0].stats();
}

std::vector<Index> Dataset::histogram(const Box& region, const std::vector<double>& edges,
                                      const ReadOptions& options) const {
    const std::string arguments =
        concat(describe(region), ", edges with checksum ", checksum(edges));
    require_same(*file_->comm, describe("histogram", *table_, arguments, options));
    const auto counter =
        run_reducer(*file_, table_, region, options, [&](const Selection& /*selection*/) {
            const Binning binning(table_->type, {edges.begin(), edges.end()});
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
    require_same(*file_->comm, describe("reduce", *table_, arguments, options));
    Extents shape;
    const auto reducer =
        run_reducer(*file_, table_, region, options, [&](const Selection& selection) {
            const Extents counts = selection.counts();
            const Extents runs = factors != nullptr ? *factors : Extents(counts.size(), 1);
            AxisReduction reduction{.op = op,
                                    .type = table_->type,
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
                    concat(table_->label(), " has ", counts.size(),
                           " axes: name each at most once, or give each a positive factor"));
            }
            if ((op == Op::min || op == Op::max) && cell_count(counts) == 0 &&
                cell_count(shape) > 0) {
                throw std::invalid_argument(
                    concat(table_->label(), ": no cells have no min or max"));
            }
            reduction.result = out.memory(cell_count(shape)).data();
            return AxisReducer::make(std::move(reduction));
        });
    if (!reducer->overflows().empty()) {
        throw std::overflow_error(concat(table_->label(), ": the type ", type_name(out.type),
                                         " does not hold the result"));
    }
    return shape;
}

}  // namespace hyperslab
