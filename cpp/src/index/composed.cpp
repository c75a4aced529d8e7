#include "index/composed.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "index/lazy_table.hpp"

namespace hyperslab {
namespace {

std::shared_ptr<BlockTable> table_like(const BlockTable& model, Extents shape) {
    auto table =
        std::make_shared<BlockTable>(model.storage, model.name, model.type, std::move(shape));
    table->outline = model.outline;
    table->padded_edges = model.padded_edges;
    table->column_major = model.column_major;
    table->swap_unit_bytes = model.swap_unit_bytes;
    table->fill_value = model.fill_value;
    return table;
}

/// Appends all blocks of `from`. `place(box, start, count)` says where each goes.
template <class Place>
void take_blocks(BlockTable& table, const TablePtr& from, const Place& place) {
    const auto first_source = static_cast<std::uint32_t>(table.sources.size());
    const auto first_codec = static_cast<std::uint32_t>(table.codecs.size());
    table.sources.insert(table.sources.end(), from->sources.begin(), from->sources.end());
    table.codecs.insert(table.codecs.end(), from->codecs.begin(), from->codecs.end());
    table.origins.push_back({from, table.blocks.size()});
    table.exact = table.exact && from->exact;

    Extents start(table.ndim());
    Extents count(table.ndim());
    for (std::size_t block = 0; block < from->blocks.size(); ++block) {
        BlockRecord record = from->blocks[block];
        record.source += first_source;
        if (record.codec != BlockRecord::plain) record.codec += first_codec;
        place(from->boxes[block], start, count);
        table.add(start, count, record);
    }
}

/// The counts of all axes but the first, if the blocks that have cells agree in them.
std::optional<Extents> shared_counts(const BoxList& boxes) {
    if (boxes.ndim() == 0) return std::nullopt;
    std::optional<Extents> shared;
    for (std::size_t block = 0; block < boxes.size(); ++block) {
        if (boxes[block].empty() && (shared || block + 1 < boxes.size())) continue;
        Extents counts = boxes[block].box().count;
        counts.erase(counts.begin());
        if (shared && counts != *shared) return std::nullopt;
        shared = std::move(counts);
    }
    return shared;
}

}  // namespace

TablePtr stack_steps(std::span<const TablePtr> tables, ExtentsView places, Extents shape,
                     const std::string& name) {
    if (tables.empty() || tables.size() != places.size()) {
        throw std::invalid_argument("a stack needs tables, and a place for each");
    }
    const auto stack = table_like(*tables[0], std::move(shape));
    const std::shared_ptr<Storage> series = tables[0]->storage->series();
    if (series) {
        stack->storage = series;
        stack->name = name;
    }
    if (series || tables[0]->step >= 0) stack->name += " over its steps";
    for (std::size_t i = 0; i < tables.size(); ++i) {
        const TablePtr whole = whole_table(tables[i]);
        const BlockTable& layer = *whole;
        if (layer.local || layer.ndim() + 1 != stack->ndim()) {
            throw std::invalid_argument(
                concat(layer.label(), " lacks the axes of the other steps"));
        }
        stack->padded_edges |= layer.padded_edges;
        stack->outline |= layer.outline || layer.type != stack->type ||
                          layer.column_major != stack->column_major ||
                          layer.swap_unit_bytes != stack->swap_unit_bytes;
        take_blocks(*stack, whole, [&](BoxView box, Extents& start, Extents& count) {
            start[0] = places[i];
            count[0] = 1;
            for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
                start[axis + 1] = box.lo(axis);
                count[axis + 1] = box.count(axis);
            }
        });
    }
    return stack;
}

TablePtr join_blocks(const TablePtr& local) {
    const std::optional<Extents> shared = shared_counts(local->boxes);
    const auto length = [&](BoxView box) {
        return shared && !box.empty() ? box.count(0) : box.size();
    };
    Extents shape{0};
    if (shared) shape.insert(shape.end(), shared->begin(), shared->end());
    for (std::size_t block = 0; block < local->blocks.size(); ++block) {
        // Beyond the limit, the table refuses the shape.
        shape[0] += std::min(length(local->boxes[block]), max_extent + 1 - shape[0]);
    }

    const auto joined = table_like(*local, shape);
    joined->step = local->step;
    joined->min_max = local->min_max;
    joined->has_min_max = local->has_min_max;
    Index next = 0;
    take_blocks(*joined, local, [&](BoxView box, Extents& start, Extents& count) {
        count = shape;
        start[0] = next;
        next += count[0] = length(box);
    });
    return joined;
}

}  // namespace hyperslab
