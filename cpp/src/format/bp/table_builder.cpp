#include "format/bp/table_builder.hpp"

#include <algorithm>

namespace hyperslab::bp {
namespace {

/// The expected number of blocks is a guess, so it may not claim much memory.
constexpr std::size_t max_reserved_blocks = std::size_t{1} << 16;

}  // namespace

TableBuilder::TableBuilder(BlockTable& table, const Description& description, std::endian order,
                           const SubfileSource& subfile_source)
    : table_(table), description_(description), order_(order), subfile_source_(subfile_source) {
    table.local = description.kind == Kind::local_array;
    table.swap_unit_bytes = swap_unit_bytes(description.type, order);
}

bool TableBuilder::add(const StoredBlock& block) {
    check_agreement(description_, block);
    if (block.is_value()) {
        add_value(block);
    } else {
        add_array(block);
    }
    // Of several writers' global values, the first counts.
    return block.kind != Kind::global_value || table_.local;
}

void TableBuilder::add_value(const StoredBlock& block) {
    // `finish` supplies the source, once its bytes are known.
    if (table_.sources.empty()) table_.sources.push_back(memory_source(Bytes{}));
    const Index start = static_cast<Index>(table_.blocks.size());
    const Index count = 1;
    table_.add({&start, table_.rank()}, {&count, table_.rank()},
               {.offset = values_.size(), .writer = block.writer});
    const std::size_t padded_end = values_.size() + table_.type.size_bytes;
    values_.insert(values_.end(), block.value.begin(), block.value.end());
    values_.resize(padded_end);
}

void TableBuilder::add_array(const StoredBlock& block) {
    if (table_.blocks.empty()) {
        const std::size_t expected = std::min(block.expected_blocks, max_reserved_blocks);
        table_.boxes.reserve(expected);
        table_.blocks.reserve(expected);
        if (!block.min.empty()) table_.min_max.reserve(2 * block.min.size() * expected);
    }
    std::array<Index, max_rank> start;
    std::array<Index, max_rank> count;
    to_extents(block.count, block, count.data());
    if (block.kind == Kind::global_array) {
        to_extents(block.start, block, start.data());
    } else {
        std::fill_n(start.begin(), block.rank, 0);
    }
    if (block.kind == Kind::joined_array) {
        start[description_.joined_axis] = joined_start_;
        joined_start_ += count[description_.joined_axis];
    }

    const ExtentsView counts(count.data(), block.rank);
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
    table_.add({start.data(), block.rank}, counts, record);
    if (!empty) add_extremes(block);
}

void TableBuilder::add_extremes(const StoredBlock& block) {
    const std::size_t cell_bytes = table_.type.size_bytes;
    if (block.min.size() != cell_bytes || block.max.size() != cell_bytes ||
        table_.type.kind == DataType::Kind::opaque) {
        return;
    }
    const std::size_t earlier = table_.blocks.size() - 1;
    if (table_.has_min_max.size() < earlier) {
        table_.has_min_max.resize(earlier);
        table_.min_max.resize(2 * cell_bytes * earlier);
    }
    table_.has_min_max.push_back(true);
    table_.min_max.insert(table_.min_max.end(), block.min.begin(), block.min.end());
    table_.min_max.insert(table_.min_max.end(), block.max.begin(), block.max.end());
}

std::uint32_t TableBuilder::source_of(std::uint64_t subfile) {
    const auto [place, added] =
        sources_.try_emplace(subfile, static_cast<std::uint32_t>(table_.sources.size()));
    if (added) table_.sources.push_back(subfile_source_(subfile));
    return place->second;
}

std::uint32_t TableBuilder::codec_of(const Filter& filter) {
    if (table_.codecs.empty() || table_.codecs.back().front() != filter) {
        table_.codecs.push_back({filter});
    }
    return static_cast<std::uint32_t>(table_.codecs.size() - 1);
}

void TableBuilder::finish() {
    if (!values_.empty()) table_.sources.front() = memory_source(std::move(values_));
    if (table_.has_min_max.empty()) return;
    table_.has_min_max.resize(table_.blocks.size());
    table_.min_max.resize(2 * table_.type.size_bytes * table_.blocks.size());
    to_native_order(table_.min_max, table_.type, order_);
}

}  // namespace hyperslab::bp
