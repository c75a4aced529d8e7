// Collective calls of the core, over mpi4py.
#pragma once

#include "comm/agreement.hpp"
#include "convert.hpp"

namespace hyperslab::bindings {

/// Calls a `hyperslab._ranks.transport.Transport`, which it borrows, taking the GIL each time.
class PythonCommunicator final : public Communicator {
   public:
    explicit PythonCommunicator(py::handle transport)
        : transport_(transport),
          rank_(transport.attr("rank").cast<int>()),
          size_(transport.attr("size").cast<int>()) {}

    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return size_; }

    void broadcast(MutableBytesView data, int root) const override {
        const WithGil gil;
        call_python(transport_.attr("broadcast"), memory(data), root);
    }
    void all_reduce(std::span<std::int64_t> numbers, Reduction reduction) const override {
        const WithGil gil;
        call_python(transport_.attr(reduction == Reduction::sum ? "sum" : "minimum"),
                    memory(numbers));
    }
    void all_gather(BytesView own, MutableBytesView gathered) const override {
        const WithGil gil;
        call_python(transport_.attr("all_gather"), memory(own), memory(gathered));
    }
    void all_to_all(BytesView sent, std::span<const int> sent_bytes, MutableBytesView received,
                    std::span<const int> received_bytes) const override {
        const WithGil gil;
        call_python(transport_.attr("all_to_all"), memory(sent), list(sent_bytes), memory(received),
                    list(received_bytes));
    }

   private:
    template <class Item>
    static py::memoryview memory(std::span<Item> items) {
        return py::memoryview::from_memory(items.data(),
                                           static_cast<py::ssize_t>(items.size_bytes()));
    }
    static std::vector<int> list(std::span<const int> items) {
        return {items.begin(), items.end()};
    }

    py::handle transport_;
    int rank_;
    int size_;
};

/// Runs `work(communicator)` without the GIL. A transport of None means one rank.
template <class Work>
auto on_ranks(py::handle transport, const Work& work) {
    const auto comm = transport.is_none() ? serial_communicator()
                                          : std::make_shared<const PythonCommunicator>(transport);
    try {
        return without_gil([&] { return work(*comm); });
    } catch (const PeerFailure& failure) {
        py::set_error(py::module_::import("hyperslab._ranks.agreement").attr("PeerFailure"),
                      failure.what());
        throw py::error_already_set();
    }
}

inline py::list to_messages(const Warnings& warnings) {
    py::list messages;
    for (const std::string& warning : warnings) messages.append(to_message(warning));
    return messages;
}

}  // namespace hyperslab::bindings
