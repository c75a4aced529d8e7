#include "format/bp/table_builder.hpp"

#include <algorithm>

namespace hyperslab::bp {
namespace {

/// The expected number of blocks is a guess, so it may not claim much memory.
constexpr std::size_t max_reserved_blocks = std::size_t{1} << 16;

}  // namespace

TableBuilder::TableBuilder(const std::shared_ptr<Storage>& storage, const std::string& path,
                           Index step, std::endian order, const SubfileSource& subfile_source)
    : storage_(storage), path_(path), step_(step), order_(order), subfile_source_(subfile_source) {}

void TableBuilder::add(const StoredBlock& block) {
    describer_.add(block);
    if (block.is_value()) {
        values_.push_back({block.value.size(), block.writer});
        value_bytes_.insert(value_bytes_.end(), block.value.begin(), block.value.end());
    } else {
        add_array(block);
    }
}

void TableBuilder::start_table(const Summary& description) {
    table_ = std::make_shared<BlockTable>(storage_, path_, description.type, description.shape);
    table_->step = step_;
    table_->local = description.kind == Kind::local_array ||
                    (description.kind == Kind::global_value && values_.size() > 1);
    table_->swap_unit_bytes = swap_unit_bytes(description.type, order_);
}

void TableBuilder::add_values() {
    const std::size_t cell_bytes = table_->type.size_bytes;
    const auto cells = std::make_shared<Bytes>(cell_bytes * values_.size());
    table_->sources.push_back(memory_source(*cells, cells));
    const std::byte* next = value_bytes_.data();
    for (const Value& value : values_) {
        const std::size_t offset = cell_bytes * table_->blocks.size();
        std::copy_n(next, value.size_bytes, cells->data() + offset);
        next += value.size_bytes;
        const auto start = static_cast<Index>(table_->blocks.size());
        const Index count = 1;
        table_->add({&start, table_->ndim()}, {&count, table_->ndim()},
                    {.offset = offset, .writer = value.writer});
    }
}

void TableBuilder::add_array(const StoredBlock& block) {
    if (!table_) {
        start_table(describer_.so_far());
        const std::size_t expected = std::min(block.expected_blocks, max_reserved_blocks);
        table_->boxes.reserve(expected);
        table_->blocks.reserve(expected);
        if (!block.min.empty()) table_->min_max.reserve(2 * block.min.size() * expected);
    }
    std::array<Index, max_ndim> start;
    std::array<Index, max_ndim> count;
    to_extents(block.count, block, count.data());
    if (block.kind == Kind::global_array) {
        to_extents(block.start, block, start.data());
    } else {
        std::fill_n(start.begin(), block.ndim, 0);
    }
    if (block.kind == Kind::joined_array) {
        const std::size_t axis = describer_.so_far().joined_axis;
        start[axis] = joined_start_;
        joined_start_ += count[axis];
    }

    const ExtentsView counts(count.data(), block.ndim);
    const bool empty = std::ranges::find(counts, 0) != counts.end();
    if (!block.has_payload && !empty) {
        throw UnsupportedError(
            "the writer stored no cells, only statistics or the expression of a derived variable");
    }
    BlockRecord record{
        .offset = block.offset, .source = source_of(block.subfile), .writer = block.writer};
    if (block.filter != nullptr && !empty) {
        record.codec = codec_of(*block.filter);
        record.stored_bytes = block.stored_bytes;
    }
    table_->add({start.data(), block.ndim}, counts, record);
    if (!empty) add_extremes(block);
}

void TableBuilder::add_extremes(const StoredBlock& block) {
    const std::size_t cell_bytes = table_->type.size_bytes;
    if (block.min.size() != cell_bytes || block.max.size() != cell_bytes ||
        table_->type.kind == DataType::Kind::opaque) {
        return;
    }
    const std::size_t earlier = table_->blocks.size() - 1;
    if (table_->has_min_max.size() < earlier) {
        table_->has_min_max.resize(earlier);
        table_->min_max.resize(2 * cell_bytes * earlier);
    }
    table_->has_min_max.push_back(true);
    table_->min_max.insert(table_->min_max.end(), block.min.begin(), block.min.end());
    table_->min_max.insert(table_->min_max.end(), block.max.begin(), block.max.end());
}

std::uint32_t TableBuilder::source_of(std::uint64_t subfile) {
    const auto [place, added] =
        sources_.try_emplace(subfile, static_cast<std::uint32_t>(table_->sources.size()));
    if (added) table_->sources.push_back(subfile_source_(subfile));
    return place->second;
}

std::uint32_t TableBuilder::codec_of(const Filter& filter) {
    if (table_->codecs.empty() || table_->codecs.back().front() != filter) {
        table_->codecs.push_back({filter});
    }
    return static_cast<std::uint32_t>(table_->codecs.size() - 1);
}

TablePtr TableBuilder::finish() && {
    Summary description = std::move(describer_).finish();
    if (!table_) {
        start_table(description);
        add_values();
    }
    table_->shape = std::move(description.shape);
    if (!table_->has_min_max.empty()) {
        table_->has_min_max.resize(table_->blocks.size());
        table_->min_max.resize(2 * table_->type.size_bytes * table_->blocks.size());
        to_native_order(table_->min_max, table_->type, order_);
    }
    return std::move(table_);
}

}  // namespace hyperslab::bp
