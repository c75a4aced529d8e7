// A Communicator for MPI_Comm. It is all in this header, and so uses the MPI of your program.
#pragma once

#include <mpi.h>

#include <memory>
#include <numeric>
#include <string_view>
#include <vector>

#include "hyperslab/communicator.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab {

/// Borrows `comm`, and uses only collective operations on it, so your messages are left alone.
class MpiCommunicator final : public Communicator {
   public:
    /// Collective.
    explicit MpiCommunicator(MPI_Comm comm) : comm_(comm) {
        check(MPI_Comm_rank(comm, &rank_));
        check(MPI_Comm_size(comm, &size_));
        MPI_Comm node = MPI_COMM_NULL;
        check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
        check(MPI_Comm_size(node, &ranks_on_node_));
        check(MPI_Comm_free(&node));
    }

    [[nodiscard]] int rank() const override { return rank_; }
    [[nodiscard]] int size() const override { return size_; }
    [[nodiscard]] int ranks_on_node() const override { return ranks_on_node_; }

    void broadcast(MutableBytesView data, int root) const override {
        check(MPI_Bcast(data.data(), static_cast<int>(data.size()), MPI_BYTE, root, comm_));
    }
    void all_reduce(std::span<std::int64_t> numbers, Reduction reduction) const override {
        check(MPI_Allreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()),
                            MPI_INT64_T, reduction == Reduction::sum ? MPI_SUM : MPI_MIN, comm_));
    }
    void all_gather(BytesView own, MutableBytesView gathered) const override {
        const auto count = static_cast<int>(own.size());
        check(MPI_Allgather(own.data(), count, MPI_BYTE, gathered.data(), count, MPI_BYTE, comm_));
    }
    void all_to_all(BytesView sent, std::span<const int> sent_bytes, MutableBytesView received,
                    std::span<const int> received_bytes) const override {
        check(MPI_Alltoallv(sent.data(), sent_bytes.data(), offsets(sent_bytes).data(), MPI_BYTE,
                            received.data(), received_bytes.data(), offsets(received_bytes).data(),
                            MPI_BYTE, comm_));
    }

   private:
    static std::vector<int> offsets(std::span<const int> lengths) {
        std::vector<int> starts(lengths.size());
        std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
        return starts;
    }
    static void check(int status) {
        if (status == MPI_SUCCESS) return;
        char text[MPI_MAX_ERROR_STRING];
        int length = 0;
        MPI_Error_string(status, text, &length);
        throw Error(concat("MPI failed: ", std::string_view(text, length)));
    }

    MPI_Comm comm_;
    int rank_ = 0;
    int size_ = 1;
    int ranks_on_node_ = 1;
};

/// For `File`. Collective.
inline std::shared_ptr<const Communicator> mpi_communicator(MPI_Comm comm) {
    return std::make_shared<MpiCommunicator>(comm);
}

}  // namespace hyperslab
