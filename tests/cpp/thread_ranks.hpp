// Threads that stand in for ranks, so that the sanitizers see all that ranks do.
#pragma once

#include <algorithm>
#include <barrier>
#include <numeric>
#include <thread>

#include "comm/messages.hpp"

namespace hyperslab {

struct Meeting {
    explicit Meeting(int ranks) : barrier(ranks), data(ranks), lengths(ranks) {}
    std::barrier<> barrier;
    std::vector<Bytes> data;
    std::vector<std::vector<int>> lengths;
};

class ThreadCommunicator final : public Communicator {
   public:
    ThreadCommunicator(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}
    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return static_cast<int>(meeting_.data.size()); }

    void broadcast(MutableBytesView data, int root) const override {
        std::ranges::copy(publish(data)[root], data.begin());
    }
    void all_reduce(std::span<std::int64_t> numbers, Reduction reduction) const override {
        const bool sum = reduction == Reduction::sum;
        const std::vector<Bytes>& all = publish(std::as_bytes(numbers));
        std::ranges::fill(numbers, sum ? 0 : INT64_MAX);
        for (const Bytes& bytes : all) {
            Cursor message = open_message(bytes);
            for (std::int64_t& number : numbers) {
                const auto other = message.read<std::int64_t>();
                number = sum ? number + other : std::min(number, other);
            }
        }
    }
    void all_gather(BytesView own, MutableBytesView gathered) const override {
        auto next = gathered.begin();
        for (const Bytes& bytes : publish(own)) next = std::ranges::copy(bytes, next).out;
    }
    void all_to_all(BytesView sent, std::span<const int> sent_bytes, MutableBytesView received,
                    std::span<const int> /*received_bytes*/) const override {
        publish(sent, sent_bytes);
        auto next = received.begin();
        for (int sender = 0; sender < size(); ++sender) {
            const std::vector<int>& lengths = meeting_.lengths[sender];
            const int first = std::reduce(lengths.begin(), lengths.begin() + rank_);
            next = std::copy_n(meeting_.data[sender].begin() + first, lengths[rank_], next);
        }
    }

   private:
    const std::vector<Bytes>& publish(BytesView own, std::span<const int> lengths = {}) const {
        meeting_.barrier.arrive_and_wait();
        meeting_.data[rank_].assign(own.begin(), own.end());
        meeting_.lengths[rank_].assign(lengths.begin(), lengths.end());
        meeting_.barrier.arrive_and_wait();
        return meeting_.data;
    }

    Meeting& meeting_;
    int rank_;
};

/// Runs `body(comm)` on each. A failed check ends the program.
template <class Body>
void on_ranks(int ranks, const Body& body) {
    Meeting meeting(ranks);
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < ranks; ++rank) {
        threads.emplace_back(
            [&, rank] { body(std::make_shared<ThreadCommunicator>(meeting, rank)); });
    }
}

}  // namespace hyperslab
