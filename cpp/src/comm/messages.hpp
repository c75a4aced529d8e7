// Messages of any length between ranks, which all run the same program on the same kind of machine.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "geometry/box_list.hpp"
#include "hyperslab/communicator.hpp"
#include "system/cursor.hpp"

namespace hyperslab {

/// Makes a message longer, and returns the new bytes.
inline MutableBytesView grow(Bytes& message, std::size_t size_bytes) {
    message.resize(message.size() + size_bytes);
    return MutableBytesView(message).last(size_bytes);
}

template <class Value>
    requires std::is_trivially_copyable_v<Value>
void put(Bytes& message, const Value& value) {
    std::memcpy(grow(message, sizeof value).data(), &value, sizeof value);
}
void put_box(Bytes& message, BoxView box);
void put_text(Bytes& message, std::string_view text);
/// With their length.
void put_bytes(Bytes& message, BytesView bytes);

inline Cursor open_message(BytesView message) {
    return {message, "a message from another rank", std::endian::native};
}
Corners take_box(Cursor& message, std::size_t ndim);
std::string take_text(Cursor& message);
Bytes take_bytes(Cursor& message);

/// Gives every rank the message of `root`. Collective.
void broadcast(const Communicator& comm, Bytes& message, int root);

/// Sends one message to each rank, and returns one from each. Collective.
std::vector<Bytes> trade(const Communicator& comm, const std::vector<Bytes>& outgoing);

/// On rank 0 the message of each rank, and elsewhere nothing. Collective.
std::vector<Bytes> gather(const Communicator& comm, Bytes own);

/// The value of every rank. Collective.
template <class Value>
    requires std::is_trivially_copyable_v<Value>
std::vector<Value> all_gather(const Communicator& comm, const Value& own) {
    std::vector<Value> gathered(static_cast<std::size_t>(comm.size()));
    comm.all_gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(gathered)));
    return gathered;
}

/// Adds up the ranks' numbers, in place. Collective.
void add_up(const Communicator& comm, std::span<std::int64_t> numbers);

/// Merges the items of all ranks, place by place and in the ranks' order, and gives all the result.
/// `merge(into, from)` takes stretches of equal length. Collective.
void merge_bytes(const Communicator& comm, MutableBytesView items, std::size_t item_bytes,
                 const std::function<void(MutableBytesView into, BytesView from)>& merge);

/// The same with `merge(Item& into, const Item& from)`.
template <class Item, class Merge>
    requires std::is_trivially_copyable_v<Item>
void merge_over_ranks(const Communicator& comm, std::span<Item> items, const Merge& merge) {
    merge_bytes(comm, std::as_writable_bytes(items), sizeof(Item),
                [&](MutableBytesView into, BytesView from) {
                    for (std::size_t i = 0; i < into.size() / sizeof(Item); ++i) {
                        merge(reinterpret_cast<Item*>(into.data())[i],
                              reinterpret_cast<const Item*>(from.data())[i]);
                    }
                });
}

}  // namespace hyperslab
