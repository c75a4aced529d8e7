#include "read/relay.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "comm/agreement.hpp"
#include "comm/messages.hpp"
#include "io/threads.hpp"
#include "read/fetcher.hpp"

namespace hyperslab {
namespace {

/// About what a rank decodes, sends and receives in one round.
constexpr std::size_t round_bytes = std::size_t{4} << 20;
/// A round decodes more, up to this, to give every thread a block.
constexpr std::size_t max_batch_bytes = std::size_t{32} << 20;
constexpr std::size_t min_quota_bytes = std::size_t{4} << 10;

/// A block that is kept until all its parcels have been sent.
struct HeldBlock {
    struct Parcel {
        int receiver;
        Box box;
    };
    std::uint32_t block = 0;
    bool needed_here = false;
    std::vector<Parcel> parcels;
    Buffer cells;
};

/// How much each other rank may send to this one in a round.
std::size_t own_quota_bytes(const std::vector<Handover>& handovers, int rank) {
    std::set<int> senders;
    for (const Handover& handover : handovers) {
        if (handover.decoder != rank) senders.insert(handover.decoder);
    }
    return std::max(min_quota_bytes, round_bytes / std::max<std::size_t>(senders.size(), 1));
}

class Relay {
   public:
    Relay(const Communicator& comm, const BlockTable& table, const std::vector<Handover>& handovers,
          int threads, const std::function<void(const DecodedView&)>& deliver)
        : comm_(comm),
          table_(table),
          everything_(Selection::all(table.shape)),
          threads_(threads > 0 ? threads : default_threads()),
          deliver_(deliver),
          next_(handovers.begin()),
          end_(handovers.end()),
          quota_bytes_(all_gather(comm, own_quota_bytes(handovers, comm.rank()))) {}

    void run() {
        std::vector<Bytes> incoming;
        while (true) {
            std::vector<Bytes> outgoing(comm_.size());
            const bool finished = true_everywhere(comm_, [&] {
                poll_interrupt();
                for (const Bytes& message : std::exchange(incoming, {})) unpack(message);
                if (held_bytes_ < round_bytes) decode_batch();
                return pack(outgoing) == 0 && next_ == end_;
            });
            if (finished) return;
            incoming = trade(comm_, outgoing);
        }
    }

   private:
    void decode_batch() {
        std::vector<HeldBlock*> batch;
        for (std::size_t bytes = 0; next_ != end_; ++next_) {
            if (next_->decoder != comm_.rank()) continue;
            if (batch.empty() || batch.back()->block != next_->block) {
                if (bytes >= (std::ssize(batch) < threads_ ? max_batch_bytes : round_bytes)) break;
                batch.push_back(&hold(next_->block));
                bytes += table_.decoded_bytes(next_->block);
            }
            address(*batch.back(), *next_);
        }
        spare_.clear();
        parallel_for(batch.size(), threads_, [&](std::size_t i) { decode(*batch[i]); });
    }

    HeldBlock& hold(std::uint32_t block) {
        const std::size_t size_bytes = table_.decoded_bytes(block);
        HeldBlock& held = held_.emplace_back();
        held.block = block;
        if (!spare_.empty() && spare_.back().size() == size_bytes) {
            held.cells = std::move(spare_.back());
            spare_.pop_back();
        }
        held_bytes_ += size_bytes;
        return held;
    }

    void address(HeldBlock& held, const Handover& handover) const {
        if (handover.receiver == comm_.rank()) {
            held.needed_here = true;
            return;
        }
        const auto cells = quota_bytes_[handover.receiver] / table_.type.size_bytes;
        for_each_slab(Corners(handover.box).view(), static_cast<Index>(cells), [&](BoxView slab) {
            held.parcels.push_back({handover.receiver, slab.box()});
        });
    }

    void decode(HeldBlock& held) const {
        table_.storage->check_open();
        if (held.cells.size() == 0) held.cells = Buffer(table_.decoded_bytes(held.block));
        with_context([&] { return table_.label(held.block); },
                     [&] { Fetcher(table_, everything_).decode(held.block, held.cells.view()); });
        if (held.needed_here) deliver_(view_of(held));
    }

    [[nodiscard]] DecodedView view_of(const HeldBlock& held) const {
        return {held.block, table_.boxes[held.block], held.cells.data()};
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
            const Corners box = take_box(message, table_.rank());
            const BytesView cells = message.take(box.view().size() * table_.type.size_bytes);
            deliver_({block, box.view(), const_cast<std::byte*>(cells.data())});
        }
    }

    const Communicator& comm_;
    const BlockTable& table_;
    const Selection everything_;
    int threads_;
    const std::function<void(const DecodedView&)>& deliver_;
    std::vector<Handover>::const_iterator next_;
    std::vector<Handover>::const_iterator end_;
    std::vector<std::size_t> quota_bytes_;
    std::list<HeldBlock> held_;
    std::size_t held_bytes_ = 0;
    /// The memory of blocks that are done with. Fresh pages would cost as much as decoding.
    std::vector<Buffer> spare_;
};

}  // namespace

PickView DecodedView::view(const BlockTable& table, const Selection& selection,
                           BoxView picks) const {
    Index strides[max_rank];
    auto stride = static_cast<Index>(table.type.size_bytes);
    std::byte* first_cell = data;
    for (std::size_t i = 0; i < box.rank(); ++i) {
        const std::size_t axis = table.column_major ? i : box.rank() - 1 - i;
        first_cell += (selection.axes[axis].coordinate(picks.lo(axis)) - box.lo(axis)) * stride;
        strides[axis] = stride;
        stride *= box.count(axis);
    }
    return PickView::of_block(first_cell, selection, picks, {strides, box.rank()},
                              table.type.size_bytes);
}

void relay_blocks(const Communicator& comm, const BlockTable& table,
                  const std::vector<Handover>& handovers, int threads,
                  const std::function<void(const DecodedView&)>& deliver) {
    Relay(comm, table, handovers, threads, deliver).run();
}

}  // namespace hyperslab
