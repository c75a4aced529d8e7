#include "read/section_reader.hpp"

#include <algorithm>

#include "read/decode_block.hpp"

namespace hyperslab {
namespace {

/// A section is a request. Blocks of fewer are cheap to hold, and not worth the extra requests for
/// their headers.
constexpr std::uint64_t min_sections = 16;

}  // namespace

const Sections* sections_of(const BlockTable& table, std::size_t block) {
    const BlockRecord& record = table.blocks[block];
    if (record.codec == BlockRecord::plain) return nullptr;
    const std::uint64_t section_bytes = table.sources[record.source]->limits().request_bytes;
    if (table.decoded_bytes(block) <= min_sections * section_bytes) return nullptr;
    const ReadStored read = [&](std::uint64_t offset, MutableBytesView out) {
        table.sources[record.source]->read(record.offset + offset, out);
    };
    try {
        return table.sections.get(block, [&] {
            table.sources[record.source]->require(record.offset, record.stored_bytes);
            return Sections::find(table.codecs[record.codec], record.stored_bytes,
                                  table.decoded_bytes(block), section_bytes, read);
        });
    } catch (const Error&) {
        return nullptr;  // If the block is needed, decoding it whole says what is wrong.
    }
}

std::size_t portion_bytes(const Sections& sections) {
    return std::clamp<std::size_t>(16 * sections.usual_bytes(), 4U << 20, 16U << 20);
}

void SectionReader::read(std::uint64_t first_byte, MutableBytesView out) {
    std::size_t section = sections_.holding(first_byte);
    std::size_t skipped_bytes = first_byte - sections_.first_byte(section);
    for (; !out.empty(); ++section, skipped_bytes = 0) {
        const std::size_t size_bytes = sections_.size_bytes(section);
        const MutableBytesView part = out.first(std::min(out.size(), size_bytes - skipped_bytes));
        if (part.size() == size_bytes && !use_cache_) {
            decode(section, part);
        } else {
            std::copy_n(hold(section) + skipped_bytes, part.size(), part.data());
        }
        out = out.subspan(part.size());
    }
}

void SectionReader::decode(std::size_t section, MutableBytesView out) const {
    sections_.decode(section, read_stored_, out);
    Counters& counters = table_.storage->counters();
    ++counters.sections_decoded;
    if (section == 0) ++counters.blocks_decoded;
}

const std::byte* SectionReader::hold(std::size_t section) {
    if (held_section_ == section) return held_;
    held_section_.reset();
    const std::size_t size_bytes = sections_.size_bytes(section);
    if (use_cache_) {
        const CacheSlot slot(table_, block_, section);
        cached_ = slot.find();
        if (!cached_) {
            cached_ = std::make_shared<const Buffer>(size_bytes);
            decode(section, cached_->view());
            slot.fill(cached_);
        }
        held_ = cached_->data();
    } else {
        const MutableBytesView memory = scratch_.emplace(size_bytes).view();
        decode(section, memory);
        held_ = memory.data();
    }
    held_section_ = section;
    return held_;
}

}  // namespace hyperslab
