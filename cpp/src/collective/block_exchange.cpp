#include "collective/block_exchange.hpp"

#include <algorithm>
#include <deque>
#include <list>
#include <set>

#include "comm/agreement.hpp"
#include "comm/messages.hpp"
#include "read/fetcher.hpp"
#include "read/section_reader.hpp"
#include "system/threads.hpp"

namespace hyperslab {
namespace {

/// About what a rank decodes, sends and receives in one round.
constexpr std::size_t round_bytes = std::size_t{4} << 20;
/// A round decodes more, up to this, to give every thread a block.
constexpr std::size_t max_exchanged_bytes = std::size_t{32} << 20;
constexpr std::size_t min_quota_bytes = std::size_t{4} << 10;

/// What is decoded in one go: a block, or a slab of one that has sections.
struct Portion {
    std::uint32_t block = 0;
    const Sections* sections = nullptr;
    Corners box;
    std::span<const Transfer> transfers;
};

/// A portion that is kept until all its parcels have been sent.
struct HeldBlock {
    struct Parcel {
        int receiver;
        Box box;
    };
    Portion portion;
    bool needed_here = false;
    std::vector<Parcel> parcels;
    Buffer cells;
};

/// How much each other rank may send to this one in a round.
std::size_t own_quota_bytes(const std::vector<Transfer>& transfers, int rank) {
    std::set<int> senders;
    for (const Transfer& transfer : transfers) {
        if (transfer.decoder != rank) senders.insert(transfer.decoder);
    }
    return std::max(min_quota_bytes, round_bytes / std::max<std::size_t>(senders.size(), 1));
}

class BlockExchange {
   public:
    BlockExchange(const Communicator& comm, const BlockTable& table,
                  const std::vector<Transfer>& transfers, int threads,
                  const std::function<void(const DecodedView&)>& deliver)
        : comm_(comm),
          table_(table),
          everything_(Selection::all(table.shape)),
          threads_(threads > 0 ? threads : default_threads()),
          deliver_(deliver),
          next_(transfers.begin()),
          end_(transfers.end()),
          quota_bytes_(all_gather(comm, own_quota_bytes(transfers, comm.rank()))) {}

    void run() {
        std::vector<Bytes> incoming;
        while (true) {
            std::vector<Bytes> outgoing(comm_.size());
            const bool finished = true_everywhere(comm_, [&] {
                poll_interrupt();
                for (const Bytes& message : std::exchange(incoming, {})) unpack(message);
                if (held_bytes_ < round_bytes) decode_batch();
                return pack(outgoing) == 0 && !has_portion();
            });
            if (finished) return;
            incoming = trade(comm_, outgoing);
        }
    }

   private:
    /// Whether this rank has more to decode.
    bool has_portion() {
        while (portions_.empty() && next_ != end_) {
            const auto first = next_;
            next_ = std::find_if(first, end_, [&](const Transfer& transfer) {
                return transfer.block != first->block;
            });
            if (first->decoder == comm_.rank()) add_portions({first, next_});
        }
        return !portions_.empty();
    }

    void add_portions(std::span<const Transfer> transfers) {
        const std::uint32_t block = transfers[0].block;
        const Sections* sections = sections_of(table_, block);
        if (sections == nullptr) {
            portions_.push_back({block, nullptr, Corners(table_.boxes[block]), transfers});
            return;
        }
        Corners needed(transfers[0].box);
        for (const Transfer& transfer : transfers) needed.include(Corners(transfer.box).view());
        const auto cells = static_cast<Index>(portion_bytes(*sections) / table_.type.size_bytes);
        for_each_slab(needed.view(), cells, [&](BoxView slab) {
            const auto wants = [&](const Transfer& transfer) {
                return Corners(transfer.box).clip(slab);
            };
            if (std::ranges::any_of(transfers, wants)) {
                portions_.push_back({block, sections, Corners(slab), transfers});
            }
        });
    }

    void decode_batch() {
        std::vector<HeldBlock*> batch;
        for (std::size_t bytes = 0; has_portion(); portions_.pop_front()) {
            if (bytes >= (std::ssize(batch) < threads_ ? max_exchanged_bytes : round_bytes)) break;
            batch.push_back(&hold(portions_.front()));
            bytes += bytes_of(portions_.front());
        }
        spare_.clear();
        parallel_for(batch.size(), threads_, [&](std::size_t i) { decode(*batch[i]); });
    }

    [[nodiscard]] std::size_t bytes_of(const Portion& portion) const {
        return static_cast<std::size_t>(portion.box.view().size()) * table_.type.size_bytes;
    }

    HeldBlock& hold(const Portion& portion) {
        const std::size_t size_bytes = bytes_of(portion);
        HeldBlock& held = held_.emplace_back(HeldBlock{portion, false, {}, {}});
        for (const Transfer& transfer : portion.transfers) address(held, transfer);
        if (!spare_.empty() && spare_.back().size() == size_bytes) {
            held.cells = std::move(spare_.back());
            spare_.pop_back();
        }
        held_bytes_ += size_bytes;
        return held;
    }

    void address(HeldBlock& held, const Transfer& transfer) const {
        Corners wanted(transfer.box);
        if (!wanted.clip(held.portion.box.view())) return;
        if (transfer.receiver == comm_.rank()) {
            held.needed_here = true;
            return;
        }
        const auto cells = quota_bytes_[transfer.receiver] / table_.type.size_bytes;
        for_each_slab(wanted.view(), static_cast<Index>(cells), [&](BoxView slab) {
            held.parcels.push_back({transfer.receiver, slab.box()});
        });
    }

    void decode(HeldBlock& held) const {
        table_.storage->check_open();
        const Portion& portion = held.portion;
        if (held.cells.size() == 0) held.cells = Buffer(bytes_of(portion));
        Fetcher fetcher(table_, everything_);
        with_context([&] { return table_.label(portion.block); },
                     [&] {
                         if (portion.sections == nullptr)
                             return fetcher.decode(portion.block, held.cells.view());
                         const BoxView box = portion.box.view();
                         fetcher.gather(
                             portion.block, *portion.sections, false, box,
                             PickView::packed(held.cells.data(), box, table_.type.size_bytes));
                     });
        if (held.needed_here) deliver_(view_of(held));
    }

    static DecodedView view_of(const HeldBlock& held) {
        return {held.portion.block, held.portion.box.view(), held.cells.data()};
    }

    /// Returns the number of bytes packed.
    std::size_t pack(std::vector<Bytes>& outgoing) {
        std::size_t packed_bytes = 0;
        for (auto held = held_.begin(); held != held_.end();) {
            std::erase_if(held->parcels, [&](const HeldBlock::Parcel& parcel) {
                Bytes& message = outgoing[parcel.receiver];
                if (packed_bytes >= 2 * round_bytes) return false;
                if (message.size() >= quota_bytes_[parcel.receiver]) return false;
                packed_bytes += put_cells(message, view_of(*held), Corners(parcel.box).view());
                return true;
            });
            if (held->parcels.empty()) {
                held_bytes_ -= held->cells.size();
                spare_.push_back(std::move(held->cells));
                held = held_.erase(held);
            } else {
                ++held;
            }
        }
        return packed_bytes;
    }

    std::size_t put_cells(Bytes& message, const DecodedView& decoded, BoxView box) const {
        put(message, decoded.block);
        put_box(message, box);
        const MutableBytesView cells = grow(message, box.size() * table_.type.size_bytes);
        PickView::packed(cells.data(), box, table_.type.size_bytes, table_.column_major)
            .copy_from(decoded.view(table_, everything_, box), box);
        return cells.size();
    }

    void unpack(const Bytes& bytes) const {
        for (Cursor message = open_message(bytes); message.remaining() > 0;) {
            const std::uint32_t block = message.u32();
            const Corners box = take_box(message, table_.ndim());
            const BytesView cells = message.take(box.view().size() * table_.type.size_bytes);
            deliver_({block, box.view(), const_cast<std::byte*>(cells.data())});
        }
    }

    const Communicator& comm_;
    const BlockTable& table_;
    const Selection everything_;
    int threads_;
    const std::function<void(const DecodedView&)>& deliver_;
    std::vector<Transfer>::const_iterator next_;
    std::vector<Transfer>::const_iterator end_;
    std::vector<std::size_t> quota_bytes_;
    std::deque<Portion> portions_;
    std::list<HeldBlock> held_;
    std::size_t held_bytes_ = 0;
    /// The memory of blocks that are done with. Fresh pages would cost as much as decoding.
    std::vector<Buffer> spare_;
};

}  // namespace

PickView DecodedView::view(const BlockTable& table, const Selection& selection,
                           BoxView picks) const {
    Index strides[max_ndim];
    auto stride = static_cast<Index>(table.type.size_bytes);
    std::byte* first_cell = data;
    for (std::size_t i = 0; i < box.ndim(); ++i) {
        const std::size_t axis = table.column_major ? i : box.ndim() - 1 - i;
        first_cell += (selection.axes[axis].coordinate(picks.lo(axis)) - box.lo(axis)) * stride;
        strides[axis] = stride;
        stride *= box.count(axis);
    }
    return PickView::of_block(first_cell, selection, picks, {strides, box.ndim()},
                              table.type.size_bytes);
}

void exchange_blocks(const Communicator& comm, const BlockTable& table,
                     const std::vector<Transfer>& transfers, int threads,
                     const std::function<void(const DecodedView&)>& deliver) {
    BlockExchange(comm, table, transfers, threads, deliver).run();
}

}  // namespace hyperslab
