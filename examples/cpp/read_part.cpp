// Checks that an array of doubles was written completely, and reads one part of it on each rank.
//
//     mpirun -n 2 read_part sim.bp fields/E
#include <mpi.h>

#include <exception>
#include <hyperslab/file.hpp>
#include <hyperslab/mpi.hpp>
#include <iostream>
#include <numeric>

namespace hs = hyperslab;

int read_part(const char* path, const char* name, int rank) {
    const hs::File file(path, hs::mpi_communicator(MPI_COMM_WORLD));
    const hs::Dataset field = file.dataset(name);

    // This needs only the metadata, which every rank now has.
    const hs::Coverage coverage = field.coverage();
    if (rank == 0) std::cout << coverage.report() << std::endl;
    if (!coverage.complete()) return 1;

    const hs::Part<double> part = field.distribute<double>(field.box());
    double sum = std::accumulate(part.data.begin(), part.data.end(), 0.0);
    std::cout << hs::concat("rank ", rank, " read ", hs::to_string(part.box), "\n") << std::flush;

    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    const hs::Stats stats = field.stats(field.box());
    if (rank == 0)
        std::cout << hs::concat("sum ", sum, ", largest ", stats.max, "\n") << std::flush;
    return 0;
}

int main(int argc, char** argv) {
    int provided = 0;
    int rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = 2;
    try {
        if (argc != 3) throw std::invalid_argument("usage: read_part FILE DATASET");
        status = read_part(argv[1], argv[2], rank);
    } catch (const std::exception& error) {
        // Every rank has the same exception, so one reports it and all shut down in order.
        if (rank == 0) std::cerr << error.what() << std::endl;
    }
    MPI_Finalize();
    return status;
}
