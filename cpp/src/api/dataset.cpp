#include "hyperslab/dataset.hpp"

#include <optional>
#include <stdexcept>

#include "api/open_file.hpp"
#include "api/together.hpp"
#include "collective/collective.hpp"
#include "reduce/histogram.hpp"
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

/// Makes the reducer from `arguments`, which may be refused, and runs it.
template <class Kind, class... Arguments>
std::unique_ptr<Kind> run_reducer(const OpenFile& file, const TablePtr& table, const Box& region,
                                  const ReadOptions& options, const Arguments&... arguments) {
    std::unique_ptr<Kind> reducer;
    Selection selection;
    together(*file.comm, table, [&] {
        reducer = std::make_unique<Kind>(table->type, arguments...);
        selection = Selection::of(region);
    });
    Warnings warnings;
    together(*file.comm, table, [&] {
        const ReduceOptions reduce_options{with_threads(options, *file.comm), false, {}};
        warnings = reduce(*file.comm, table, selection, reduce_options, *reducer);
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
        const Decomposition decomposition(*table_, region, comm.size(), layout);
        placement = decomposition.placement(comm.rank());
        read.emplace(table_, decomposition, comm.rank(), with_threads(options, comm));
        memory = allocate(out, read->shape());
    });
    finish(*file_, table_, *read, memory);
    return placement;
}

Stats Dataset::stats(const Box& region, const ReadOptions& options) const {
    require_same(*file_->comm, describe("stats", *table_, describe(region), options));
    return run_reducer<Summarizer>(*file_, table_, region, options)->summary().stats();
}

std::vector<Index> Dataset::histogram(const Box& region, const std::vector<double>& edges,
                                      const ReadOptions& options) const {
    const std::string arguments =
        concat(describe(region), ", edges with checksum ", checksum(edges));
    require_same(*file_->comm, describe("histogram", *table_, arguments, options));
    const std::vector<long double> long_edges(edges.begin(), edges.end());
    return run_reducer<BinCounter>(*file_, table_, region, options, long_edges)->counts();
}

}  // namespace hyperslab
