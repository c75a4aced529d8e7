#include "comm/messages.hpp"

#include <algorithm>

#include "system/buffer.hpp"

namespace hyperslab {
namespace {

/// What remains of `items` from `first` on, up to `most` of them.
template <class Item>
std::span<Item> window(std::span<Item> items, std::size_t first, std::size_t most) {
    first = std::min(first, items.size());
    return items.subspan(first, std::min(most, items.size() - first));
}

/// Moves the same window of every message.
void trade_window(const Communicator& comm, const std::vector<Bytes>& outgoing,
                  std::vector<Bytes>& incoming, std::size_t first, std::size_t most) {
    const auto measure = [&](const std::vector<Bytes>& messages, std::vector<int>& lengths) {
        std::size_t total = 0;
        for (const Bytes& message : messages) {
            total += lengths.emplace_back(window(BytesView(message), first, most).size());
        }
        // Never empty, since MPI takes two null pointers for one buffer.
        return Buffer(total + 1);
    };
    std::vector<int> sent_bytes;
    std::vector<int> received_bytes;
    const Buffer sent = measure(outgoing, sent_bytes);
    const Buffer received = measure(incoming, received_bytes);

    std::byte* next = sent.data();
    for (const Bytes& message : outgoing) {
        next = std::ranges::copy(window(BytesView(message), first, most), next).out;
    }
    comm.all_to_all(sent.view(), sent_bytes, received.view(), received_bytes);
    next = received.data();
    for (Bytes& message : incoming) {
        const MutableBytesView part = window(MutableBytesView(message), first, most);
        std::copy_n(next, part.size(), part.begin());
        next += part.size();
    }
}

}  // namespace

void put_box(Bytes& message, BoxView box) {
    for (std::size_t i = 0; i < 2 * box.ndim(); ++i) put(message, box.corners()[i]);
}

Corners take_box(Cursor& message, std::size_t ndim) {
    Corners box(ndim);
    for (std::size_t axis = 0; axis < ndim; ++axis) box.lo(axis) = message.read<Index>();
    for (std::size_t axis = 0; axis < ndim; ++axis) box.hi(axis) = message.read<Index>();
    return box;
}

void put_text(Bytes& message, std::string_view text) {
    put(message, std::uint64_t{text.size()});
    std::ranges::copy(std::as_bytes(std::span(text)), grow(message, text.size()).begin());
}

std::string take_text(Cursor& message) { return std::string(message.text(message.u64())); }

void put_bytes(Bytes& message, BytesView bytes) {
    put(message, std::uint64_t{bytes.size()});
    message.insert(message.end(), bytes.begin(), bytes.end());
}

Bytes take_bytes(Cursor& message) {
    const BytesView bytes = message.take(message.u64());
    return {bytes.begin(), bytes.end()};
}

void broadcast(const Communicator& comm, Bytes& message, int root) {
    std::uint64_t length = message.size();
    comm.broadcast(std::as_writable_bytes(std::span(&length, 1)), root);
    message.resize(length);
    constexpr std::size_t most = Communicator::max_message_bytes;
    for (std::size_t first = 0; first < length; first += most) {
        comm.broadcast(window(MutableBytesView(message), first, most), root);
    }
}

std::vector<Bytes> trade(const Communicator& comm, const std::vector<Bytes>& outgoing) {
    struct Notice {
        std::uint64_t length;
        /// Of all that the sender has for any rank, so that all agree on the number of windows.
        std::uint64_t longest;
    };
    const std::size_t ranks = outgoing.size();
    std::uint64_t longest = std::ranges::max_element(outgoing, {}, &Bytes::size)->size();
    std::vector<Notice> sent(ranks);
    std::vector<Notice> received(ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank) sent[rank] = {outgoing[rank].size(), longest};
    const std::vector<int> notice_bytes(ranks, sizeof(Notice));
    comm.all_to_all(std::as_bytes(std::span(sent)), notice_bytes,
                    std::as_writable_bytes(std::span(received)), notice_bytes);

    std::vector<Bytes> incoming(ranks);
    for (std::size_t rank = 0; rank < ranks; ++rank) {
        incoming[rank].resize(received[rank].length);
        longest = std::max(longest, received[rank].longest);
    }
    const std::size_t most = (Communicator::max_message_bytes - 1) / ranks;
    for (std::size_t first = 0; first < longest; first += most) {
        trade_window(comm, outgoing, incoming, first, most);
    }
    return incoming;
}

void merge_bytes(const Communicator& comm, MutableBytesView items, std::size_t item_bytes,
                 const std::function<void(MutableBytesView, BytesView)>& merge) {
    const auto ranks = static_cast<std::size_t>(comm.size());
    if (ranks == 1 || items.empty()) return;
    // Each rank merges one stripe of a window, so that no rank handles more than a window.
    constexpr std::size_t window_bytes = std::size_t{8} << 20;
    const std::size_t stripe_bytes =
        ((std::min(items.size(), window_bytes) - 1) / (ranks * item_bytes) + 1) * item_bytes;
    const Buffer stripes(ranks * stripe_bytes);
    Bytes own(stripe_bytes);
    for (std::size_t first = 0; first < items.size(); first += stripes.size()) {
        const MutableBytesView part = window(items, first, stripes.size());
        std::vector<int> sent_bytes(ranks);
        for (std::size_t rank = 0; rank < ranks; ++rank) {
            sent_bytes[rank] =
                static_cast<int>(window(part, rank * stripe_bytes, stripe_bytes).size());
        }
        const int own_bytes = sent_bytes[comm.rank()];
        comm.all_to_all(part, sent_bytes, stripes.view(), std::vector<int>(ranks, own_bytes));
        std::copy_n(stripes.data(), own_bytes, own.begin());
        for (std::size_t rank = 1; rank < ranks; ++rank) {
            merge(MutableBytesView(own).first(own_bytes),
                  stripes.view().subspan(rank * own_bytes, own_bytes));
        }
        comm.all_gather(own, stripes.view());
        std::copy_n(stripes.data(), part.size(), part.begin());
    }
}

std::vector<Bytes> gather(const Communicator& comm, Bytes own) {
    std::vector<Bytes> outgoing(static_cast<std::size_t>(comm.size()));
    outgoing[0] = std::move(own);
    if (comm.size() == 1) return outgoing;
    std::vector<Bytes> incoming = trade(comm, outgoing);
    return comm.rank() == 0 ? incoming : std::vector<Bytes>();
}

void add_up(const Communicator& comm, std::span<std::int64_t> numbers) {
    constexpr std::size_t most = Communicator::max_message_bytes / sizeof(std::int64_t);
    for (std::size_t first = 0; first < numbers.size(); first += most) {
        comm.all_reduce(window(numbers, first, most), Communicator::Reduction::sum);
    }
}

}  // namespace hyperslab
