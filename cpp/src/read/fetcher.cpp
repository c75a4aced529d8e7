#include "read/fetcher.hpp"

#include <algorithm>
#include <utility>

#include "read/decode_block.hpp"
#include "read/read_ahead.hpp"
#include "read/section_reader.hpp"

namespace hyperslab {
namespace {

/// Small enough to be in the CPU's cache still when its cells are picked out.
constexpr Index window_bytes = 256 << 10;
/// Where nearly all is dropped, the kernel's copy is the whole cost, and it is fastest this small.
constexpr Index sparse_window_bytes = 64 << 10;
/// Copying this much from a decoded section costs as much as starting another window.
constexpr Index decoded_skip_bytes = 4 << 10;

/// On AMD's processors the kernel copies at a third of its speed to a place just after the source's
/// within a page. That is where a NumPy array starts, for cells that start a page of the file.
bool kernel_copy_stalls([[maybe_unused]] std::uint64_t offset,
                        [[maybe_unused]] const std::byte* target) {
#ifdef __x86_64__
    const std::uint64_t lead_bytes = (reinterpret_cast<std::uintptr_t>(target) - offset) % 4096;
    return lead_bytes > 0 && lead_bytes < 32 && __builtin_cpu_is("amd");
#else
    return false;
#endif
}

}  // namespace

Fetcher::~Fetcher() {
    if (requests_ == 0) return;
    Counters& counters = table_.storage->counters();
    counters.requests += requests_;
    counters.bytes_read += bytes_read_;
}

void Fetcher::follow(ReadAhead& read_ahead, std::size_t task) {
    if (read_ahead.started()) return read_ahead.announce_from(task);
    read_ahead_ = &read_ahead;
    task_ = task;
}

void Fetcher::request(const std::shared_ptr<const Source>& source, std::uint64_t offset,
                      MutableBytesView out) {
    if (out.empty()) return;
    if (reads_around_) {
        const std::uint64_t fetched_bytes = table_.storage->read_around(source, offset, out);
        requests_ += fetched_bytes > 0 ? 1 : 0;
        bytes_read_ += fetched_bytes;
        return;
    }
    const std::size_t cached_bytes = read_ahead_ != nullptr ? source->read_cached(offset, out) : 0;
    if (cached_bytes < out.size()) {
        if (read_ahead_ != nullptr) std::exchange(read_ahead_, nullptr)->announce_from(task_);
        source->read(offset + cached_bytes, out.subspan(cached_bytes));
    }
    ++requests_;
    bytes_read_ += out.size();
}

std::byte* Fetcher::in_batch(const std::shared_ptr<const Source>& source, std::uint64_t offset) {
    if (!batch_) request(source, batch_offset_, batch_.emplace(batch_bytes_).view());
    return batch_->data() + (offset - batch_offset_);
}

void Fetcher::gather(std::size_t block, BoxView picks, const PickView& target) {
    const BlockRecord& record = table_.blocks[block];
    const auto& source = table_.sources[record.source];
    const BlockCells cells(table_, block, selection_);
    if (batch_bytes_ > 0) {
        const auto first_byte = static_cast<std::uint64_t>(cells.first_byte(picks));
        return target.copy_from(cells.view(in_batch(source, record.offset + first_byte), picks),
                                picks);
    }
    pick<Origin::file>(
        cells, picks, target, record.offset, static_cast<Index>(source->limits().skip_bytes),
        [&](std::uint64_t offset, MutableBytesView out) { request(source, offset, out); });
}

void Fetcher::gather(std::size_t block, const Sections& sections, bool use_cache, BoxView picks,
                     const PickView& target) {
    const BlockRecord& record = table_.blocks[block];
    SectionReader reader(table_, block, sections, use_cache,
                         [&](std::uint64_t offset, MutableBytesView out) {
                             request(table_.sources[record.source], record.offset + offset, out);
                         });
    pick<Origin::decoder>(
        {table_, block, selection_}, picks, target, 0, decoded_skip_bytes,
        [&](std::uint64_t offset, MutableBytesView out) { reader.read(offset, out); });
}

template <Fetcher::Origin origin, class ReadBytes>
void Fetcher::pick(const BlockCells& cells, BoxView picks, const PickView& target,
                   std::uint64_t block_offset, Index skip_bytes, const ReadBytes& read) const {
    const auto offset_of = [&](BoxView box) {
        return block_offset + static_cast<std::uint64_t>(cells.first_byte(box));
    };
    const auto load = [&](BoxView box, std::byte* memory) {
        const MutableBytesView span(memory, static_cast<std::size_t>(cells.span_bytes(box)));
        read(offset_of(box), span);
        if (table_.swap_unit_bytes != 0) swap_bytes(span, table_.swap_unit_bytes);
    };
    const auto load_in_place = [&](BoxView box) {
        std::byte* direct = cells.direct(target, box);
        if (direct == nullptr) return false;
        if (origin == Origin::file && kernel_copy_stalls(offset_of(box), direct)) return false;
        load(box, direct);
        return true;
    };
    if (load_in_place(picks)) return;

    const auto cell_bytes = static_cast<Index>(table_.type.size_bytes);
    const Index span_bytes = cells.span_bytes(picks);
    const bool sparse = span_bytes / 16 / cell_bytes > picks.size();
    const Index max_bytes = std::max(sparse ? sparse_window_bytes : window_bytes, 4 * skip_bytes);
    const Scratch memory(
        static_cast<std::size_t>(std::max(cell_bytes, std::min(max_bytes, span_bytes))) +
        cache_line_bytes);
    cells.for_each_window(picks, skip_bytes, max_bytes, [&](BoxView window) {
        if (load_in_place(window)) return;
        // The kernel copies faster between the same places within cache lines.
        const std::size_t shift =
            (offset_of(window) - reinterpret_cast<std::uintptr_t>(memory.data())) %
            cache_line_bytes;
        load(window, memory.data() + shift);
        target.copy_from(cells.view(memory.data() + shift, window), window);
    });
}

void Fetcher::decode(std::size_t block, MutableBytesView out) {
    const BlockRecord& record = table_.blocks[block];
    const auto& source = table_.sources[record.source];
    if (batch_bytes_ > 0) {
        return decode_block(table_, block, {in_batch(source, record.offset), record.stored_bytes},
                            out);
    }
    const Scratch stored(record.stored_bytes);
    request(source, record.offset, stored.view());
    decode_block(table_, block, stored.view(), out);
}

std::shared_ptr<const Buffer> Fetcher::cached(std::size_t block, bool add) {
    const CacheSlot slot(table_, block);
    auto decoded = slot.find();
    if (decoded || !add) return decoded;
    decoded = std::make_shared<const Buffer>(table_.decoded_bytes(block));
    decode(block, decoded->view());
    slot.fill(decoded);
    return decoded;
}

}  // namespace hyperslab
