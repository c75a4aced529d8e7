#include "index/block_table.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hyperslab {

BlockTable::BlockTable(std::shared_ptr<Storage> storage, std::string name, DataType type,
                       Extents shape)
    : storage(std::move(storage)),
      name(std::move(name)),
      type(type),
      shape(std::move(shape)),
      boxes(ndim()) {
    if (ndim() > max_ndim) {
        throw UnsupportedError(concat(label(), " has ", ndim(), " axes; the limit is ", max_ndim));
    }
    for (const Index extent : this->shape) {
        if (extent < 0 || extent > max_extent) {
            throw CorruptFileError(
                concat(label(), " claims the impossible shape ", to_string(this->shape)));
        }
    }
}

void BlockTable::add(ExtentsView start, ExtentsView count, BlockRecord record) {
    const auto refuse = [&](const char* why) {
        throw CorruptFileError(concat(label(), ": block ", blocks.size(), " with start ",
                                      to_string(start), " and count ", to_string(count), " ", why));
    };
    if (start.size() != ndim() || count.size() != ndim()) refuse("does not have the array's axes");
    if (blocks.size() >= UINT32_MAX) refuse("is beyond the limit of 2^32 - 1 blocks");
    if (record.source >= sources.size()) refuse("lies in an unknown file");
    if (record.codec != BlockRecord::plain && record.codec >= codecs.size()) {
        refuse("has an unknown codec");
    }

    Corners box(ndim());
    auto bytes = static_cast<Index>(std::max<std::size_t>(type.size_bytes, 1));
    bool overflow = false;
    for (std::size_t axis = 0; axis < ndim(); ++axis) {
        if (start[axis] < 0 || count[axis] < 0 || count[axis] > max_extent - start[axis]) {
            refuse("lies at impossible coordinates");
        }
        box.lo(axis) = start[axis];
        box.hi(axis) = start[axis] + count[axis];
        overflow |= __builtin_mul_overflow(bytes, count[axis], &bytes);
    }
    if (!box.view().empty() && (overflow || bytes > max_extent))
        refuse("claims an impossible size");
    if (record.codec == BlockRecord::plain) {
        record.stored_bytes = static_cast<std::uint64_t>(box.view().size()) * type.size_bytes;
    }
    if (!box.view().empty() && (record.offset > max_extent || record.stored_bytes > max_extent)) {
        refuse("claims an impossible place in its file");
    }
    boxes.push_back(box.view());
    blocks.push_back(record);
}

std::vector<std::uint32_t> BlockTable::find(const Selection& selection) const {
    if (lazy) throw std::logic_error(concat(label(), ": its blocks have not been looked up"));
    return index_.find(boxes, selection, shape);
}

BoxList BlockTable::project(const Selection& selection,
                            std::span<const std::uint32_t> chosen) const {
    BoxList projected(ndim());
    projected.reserve(chosen.size());
    for (const std::uint32_t block : chosen) {
        projected.push_back(selection.project(boxes[block]).view());
    }
    return projected;
}

std::string BlockTable::label() const {
    return concat(storage->name(), ": ", name, step < 0 ? "" : concat(" at step ", step));
}

std::pair<const BlockTable&, std::size_t> BlockTable::origin_of(std::size_t block) const {
    if (origins.empty()) return {*this, block};
    const Origin& origin =
        *(std::ranges::upper_bound(origins, block, {}, &Origin::first_block) - 1);
    return origin.table->origin_of(block - origin.first_block);
}

std::string BlockTable::label(std::size_t block) const {
    const auto [table, number] = origin_of(block);
    return concat(table.label(), ", ", table.block_label(number),
                  table.finder ? concat(" at ", to_string(table.written_box(number))) : "");
}

std::string BlockTable::block_label(std::size_t block) const {
    if (const auto [table, number] = origin_of(block); &table != this) {
        if (table.storage != storage)
            return concat(table.block_label(number), " of ", table.storage->name());
        return concat(table.block_label(number),
                      table.step == step ? "" : concat(" at step ", table.step));
    }
    if (finder) return "the block";
    const std::int32_t writer = blocks[block].writer;
    return concat("block ", only_block < 0 ? static_cast<Index>(block) : only_block,
                  writer < 0 ? "" : concat(" (writer rank ", writer, ")"));
}

void BlockTable::check_readable() const {
    storage->check_open();
    if (outline) {
        throw std::invalid_argument(
            concat(label(), ": only the places of its blocks are known here"));
    }
}

void BlockTable::check_unchanged(std::span<const std::uint32_t> used) const {
    Storage* checked = storage.get();
    checked->check_unchanged();
    if (origins.empty() && source_storages.empty()) return;
    for (const std::uint32_t block : used) {
        const auto [table, number] = origin_of(block);
        Storage* const own = table.source_storages.empty()
                                 ? table.storage.get()
                                 : table.source_storages[table.blocks[number].source].get();
        if (std::exchange(checked, own) != own) own->check_unchanged();
    }
}

TablePtr single_block(const BlockTable& table, std::size_t block) {
    if (block >= table.blocks.size()) {
        throw std::out_of_range(concat(table.label(), " has no block ", block));
    }
    const Box box = table.boxes[block].box();
    auto single = std::make_shared<BlockTable>(table.storage, table.name, table.type,
                                               table.written_box(block).count);
    single->step = table.step;
    single->outline = table.outline;
    single->exact = table.exact;
    single->padded_edges = table.padded_edges;
    single->column_major = table.column_major;
    single->swap_unit_bytes = table.swap_unit_bytes;
    single->only_block = table.only_block < 0 ? static_cast<Index>(block) : table.only_block;

    BlockRecord record = table.blocks[block];
    single->sources.push_back(table.sources[std::exchange(record.source, 0)]);
    if (record.codec != BlockRecord::plain) {
        single->codecs.push_back(table.codecs[std::exchange(record.codec, 0)]);
    }
    single->add(Extents(box.ndim()), box.count, record);
    return single;
}

Box BlockTable::written_box(std::size_t block) const {
    Corners box(boxes[block]);
    if (padded_edges) {
        for (std::size_t axis = 0; axis < ndim(); ++axis) {
            box.hi(axis) = std::min(box.hi(axis), shape[axis]);
        }
    }
    return box.view().box();
}

std::shared_ptr<BlockTable> outline_table(std::string file, std::string name, Extents shape) {
    auto table = std::make_shared<BlockTable>(std::make_shared<Storage>(std::move(file)),
                                              std::move(name), DataType{}, std::move(shape));
    table->sources.push_back(memory_source(Bytes{}));
    table->outline = true;
    return table;
}

}  // namespace hyperslab
