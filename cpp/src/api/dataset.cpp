#include "hyperslab/dataset.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "api/calls.hpp"
#include "api/delivery.hpp"
#include "api/together.hpp"
#include "collective/collective.hpp"
#include "collective/pieces.hpp"
#include "index/listing.hpp"

namespace hyperslab {
namespace {

Selection strided(const Box& box, const Extents& strides) {
    Selection selection = Selection::of(box);
    if (strides.empty()) return selection;
    if (strides.size() != box.ndim() || std::ranges::min(strides) < 1) {
        throw std::invalid_argument("a box needs a positive stride for each axis");
    }
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        const Index count = box.count[axis] == 0 ? 0 : (box.count[axis] - 1) / strides[axis] + 1;
        selection.axes[axis] = AxisSelection::range(box.start[axis], count, strides[axis]);
    }
    return selection;
}

const BlockRecord& record_of(const BlockTable& table, std::size_t block) {
    if (block < table.blocks.size()) return table.blocks[block];
    throw std::out_of_range(concat(table.label(), " has no block ", block));
}

}  // namespace

/// Takes the stored cells of one read to its destination.
class Dataset::Delivery {
   public:
    Delivery(const Dataset& dataset, const Destination& out, const ReadOptions& given)
        : options(with_threads(given, *dataset.node().session->comm)),
          array_(*dataset.array_),
          out_(out),
          stored_(array_.stored_type()),
          shown_(dataset.type_),
          label_(dataset.node().label()) {
        if (array_.varies()) {
            throw UnsupportedError(concat(label_, " has cells of varying length: read_text gives ",
                                          "strings, and only Python the rest"));
        }
        if (!can_hold(out.type, shown_)) {
            throw std::invalid_argument(concat(label_, " has cells of type ", type_name(shown_),
                                               ", not ", type_name(out.type),
                                               "; astype converts them"));
        }
        // The fill value goes in last, so that it need not pass through the stored type.
        if (stored_ != shown_ || array_.needs_conversion()) fill_.swap(options.fill_value);
        if (!fill_.empty() && fill_.size() != shown_.size_bytes) {
            throw std::invalid_argument(concat(label_, ": the fill value has ", fill_.size(),
                                               " bytes, but a cell has ", shown_.size_bytes));
        }
    }

    /// For the stored cells.
    ArrayView allocate(const Extents& shape) {
        shape_ = shape;
        const auto cells = static_cast<std::size_t>(cell_count(shape));
        memory_ = out_.memory(cells);
        if (const std::size_t room = memory_.size() / shown_.size_bytes; room != cells) {
            throw std::invalid_argument(
                concat(label_, ": the box has ", cells, " cells, but the output has ", room));
        }
        staged_ = Buffer(can_hold(shown_, stored_) ? 0 : cells * stored_.size_bytes);
        return ArrayView::dense(read_cells().data(), shape, stored_.size_bytes);
    }

    /// `write_mask(view)` is as that of a coverage.
    void finish(const std::function<void(const ArrayView&)>& write_mask) const {
        if (array_.needs_conversion()) convert_fixed(*array_.type(), read_cells());
        deliver_cells(read_cells(), stored_, memory_, shown_);
        if (fill_.empty()) return;
        Bytes mask(memory_.size() / fill_.size());
        write_mask(ArrayView::dense(mask.data(), shape_, 1));
        for (std::size_t cell = 0; cell < mask.size(); ++cell) {
            if (mask[cell] == std::byte{0}) std::ranges::copy(fill_, &memory_[cell * fill_.size()]);
        }
    }

    Warnings read(TablePtr table, Selection selection) {
        const Read read(std::move(table), std::move(selection), options);
        Warnings warnings = read.into(allocate(read.plan().selection().counts()));
        finish([&](const ArrayView& mask) { write_mask(read.plan().state(), mask); });
        return warnings;
    }

    /// Collective.
    void read(const Session& session, const TablePtr& table, const CollectiveRead& read,
              const ArrayView& view) const {
        Warnings warnings;
        together(*session.comm, table, [&] {
            warnings = read.into(*session.comm, view);
            finish([&](const ArrayView& mask) { read.write_mask(mask); });
        });
        session.warn_once(warnings);
    }

    /// For the engine.
    ReadOptions options;

   private:
    [[nodiscard]] MutableBytesView read_cells() const {
        return staged_.size() > 0 ? staged_.view() : memory_;
    }

    const Array& array_;
    const Destination& out_;
    DataType stored_;
    DataType shown_;
    std::string label_;
    Bytes fill_;
    Extents shape_;
    MutableBytesView memory_;
    Buffer staged_;
};

Dataset::Dataset(std::shared_ptr<const Node> found)
    : Object(std::move(found)),
      array_(std::make_shared<const Array>(node())),
      type_(in_native_order(array_->stored_type())) {
    if (array_->is_text()) type_.kind = DataType::Kind::text;
}

Dataset Dataset::with_type(DataType type) const {
    const DataType stored = array_->stored_type();
    if (!can_deliver(stored, type)) {
        throw std::invalid_argument(concat(node().label(), " has cells of type ", type_name(stored),
                                           ", which cannot become ", type_name(type)));
    }
    Dataset converted = *this;
    converted.type_ = type;
    return converted;
}

const Extents& Dataset::shape() const { return array_->shape(); }
bool Dataset::is_local() const { return array_->table()->local; }
std::size_t Dataset::block_count() const { return array_->whole()->blocks.size(); }

Dataset Dataset::block(std::size_t number) const {
    Dataset single = *this;
    single.array_ = std::make_shared<const Array>(*array_, number);
    return single;
}

Box Dataset::block_box(std::size_t number) const {
    const TablePtr table = array_->whole();
    record_of(*table, number);
    return table->written_box(number);
}

std::optional<int> Dataset::block_writer(std::size_t number) const {
    const int writer = record_of(*array_->whole(), number).writer;
    return writer == BlockRecord::unknown_writer ? std::nullopt : std::optional(writer);
}

void Dataset::read_extremes(std::size_t number, const Destination& out) const {
    const TablePtr table = array_->whole();
    record_of(*table, number);
    const BytesView both = table->extremes(number);
    if (!both.empty()) deliver_cells(both, table->type, out.memory(2), with_type(out.type).type_);
}

Coverage Dataset::coverage(const Box& box, const Extents& strides) const {
    return ready_to_list(find_coverage(array_->table(), strided(box, strides)));
}

void Dataset::read_alone(const Box& box, const Extents& strides, const ReadOptions& options,
                         const Destination& out) const {
    node().session->warn(
        Delivery(*this, out, options).read(array_->table(), strided(box, strides)));
}

std::vector<std::string> Dataset::read_text(const Box& box, const ReadOptions& options) const {
    if (!array_->is_text()) {
        throw std::invalid_argument(
            concat(node().label(), " has cells of type ", type_name(type_), ", not text"));
    }
    if (array_->varies() && !options.fill_value.empty()) {
        throw std::invalid_argument(node().label() +
                                    ": strings of varying length take no fill value");
    }
    const Read read(array_->table(), Selection::of(box),
                    with_threads(options, *node().session->comm));
    const std::size_t cell_bytes = array_->stored_type().size_bytes;
    Bytes stored(box.size() * cell_bytes);
    node().session->warn(read.into(ArrayView::dense(stored.data(), box.count, cell_bytes)));
    std::vector<std::string> texts = array_->convert(stored).texts();
    texts.resize(box.size());  // Cells of no bytes are empty strings.
    return texts;
}

void Dataset::read_together(const Box& box, const ReadOptions& options,
                            const Destination& out) const {
    const Session& session = *node().session;
    const TablePtr table =
        begin_call(*session.comm, "read_collective", *array_, "any box", options);
    std::optional<Delivery> delivery;
    std::optional<CollectiveRead> read;
    ArrayView view;
    together(*session.comm, table, [&] {
        read.emplace(table, Selection::of(box), delivery.emplace(*this, out, options).options);
        view = delivery->allocate(read->shape());
    });
    delivery->read(session, table, *read, view);
}

Placement Dataset::read_part(const Box& region, const Layout& layout, const ReadOptions& options,
                             const Destination& out) const {
    const Session& session = *node().session;
    const Communicator& comm = *session.comm;
    const Extents periodic(layout.periodic.begin(), layout.periodic.end());
    const std::string arguments =
        concat(describe(region), ", grid ", to_string(layout.grid), ", halo ",
               to_string(layout.halo), ", periodic ", to_string(periodic));
    const TablePtr table = begin_call(comm, "distribute", *array_, arguments, options);
    Placement placement;
    std::optional<Delivery> delivery;
    std::optional<CollectiveRead> read;
    ArrayView view;
    together(comm, table, [&] {
        const Decomposition decomposition(*table, Selection::of(region), comm.size(), layout);
        const Box picks = decomposition.picks_of(comm.rank());
        placement = decomposition.placement(picks);
        read.emplace(table, decomposition, picks, delivery.emplace(*this, out, options).options);
        view = delivery->allocate(read->shape());
    });
    delivery->read(session, table, *read, view);
    return placement;
}

void Dataset::read_pieces(const Box& region, std::size_t max_bytes, const ReadOptions& options,
                          const Destination& out,
                          const std::function<void(const Box&)>& visit) const {
    const Session& session = *node().session;
    const Communicator& comm = *session.comm;
    TablePtr table = begin_call(comm, "pieces", *array_,
                                concat(describe(region), ", max_bytes ", max_bytes), options);
    std::optional<Delivery> delivery;
    Selection selection;
    together(comm, nullptr, [&] {
        selection = select_region(table, region);
        delivery.emplace(*this, out, options);
    });
    const std::size_t cell_bytes = std::max(type_.size_bytes, table->type.size_bytes);
    const auto max_cells = std::clamp<std::size_t>(max_bytes / cell_bytes, 1, max_extent);
    Pieces pieces;
    together(comm, table, [&] {
        pieces = find_pieces(comm, table, selection, static_cast<Index>(max_cells), {},
                             delivery->options, true);
    });
    session.warn_once(pieces.warnings);
    delivery->options.on_gap = OnGap::fill;
    delivery->options.on_overlap = OnOverlap::last;
    for (std::size_t i = 0; i < pieces.boxes.size(); ++i) {
        const Box box = selection.unproject(pieces.boxes[i]).view().box();
        static_cast<void>(delivery->read(table, Selection::of(box)));
        visit(box);
    }
}

}  // namespace hyperslab
