#include <algorithm>

#include "hyperslab/communicator.hpp"

namespace hyperslab {
namespace {

class SerialCommunicator final : public Communicator {
   public:
    [[nodiscard]] int rank() const override { return 0; }
    [[nodiscard]] int size() const override { return 1; }

    void broadcast(MutableBytesView /*data*/, int /*root*/) const override {}
    void all_reduce(std::span<std::int64_t> /*numbers*/, Reduction /*reduction*/) const override {}
    void all_gather(BytesView own, MutableBytesView gathered) const override {
        std::ranges::copy(own, gathered.begin());
    }
    void all_to_all(BytesView sent, std::span<const int> /*sent_bytes*/, MutableBytesView received,
                    std::span<const int> /*received_bytes*/) const override {
        std::ranges::copy(sent, received.begin());
    }
};

}  // namespace

std::shared_ptr<const Communicator> serial_communicator() {
    return std::make_shared<SerialCommunicator>();
}

}  // namespace hyperslab
