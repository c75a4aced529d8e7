// Writes a travelling wave as compressed BP5, some rows from each rank.
//
//     mpirun -n 2 write_wave wave.bp 100       writes 100 steps
//     mpirun -n 4 write_wave wave.bp 100 40    keeps the first 40, and writes the others again
#include <mpi.h>

#include <cmath>
#include <exception>
#include <hyperslab/mpi.hpp>
#include <hyperslab/writer.hpp>
#include <iostream>

namespace hs = hyperslab;

constexpr hs::Index side = 256;

void write_wave(const char* path, std::size_t steps, std::optional<std::size_t> kept) {
    const auto comm = hs::mpi_communicator(MPI_COMM_WORLD);
    hs::Writer writer(path, comm, {.keep_steps = kept, .subfiles = 1, .on_gap = hs::OnGap::raise});
    writer.set_attribute("fields/u", "unit", "m");

    const hs::Index first = side * comm->rank() / comm->size();
    const hs::Index end = side * (comm->rank() + 1) / comm->size();
    const hs::Box rows{.start = {first, 0}, .count = {end - first, side}};
    while (writer.step_count() < steps) {
        const double time = 0.5 * static_cast<double>(writer.step_count());
        std::vector<double> u;
        std::vector<hs::Index> crests;
        for (hs::Index y = first; y < end; ++y) {
            for (hs::Index x = 0; x < side; ++x) {
                u.push_back(std::sin(0.05 * double(x) + 0.02 * double(y) - 0.2 * time));
                if (u.back() > 0.9999) crests.insert(crests.end(), {y, x});
            }
        }
        writer.write("fields/u", {side, side}, rows, u, {"blosc", {{"compressor", "zstd"}}});
        // Each rank has its own number of these, so they have no place in a common array.
        writer.append_block("crests", {std::ssize(crests) / 2, 2}, crests);
        writer.write_value("time", time);
        writer.end_step();
    }
    writer.close();
}

int main(int argc, char** argv) {
    int provided = 0;
    int rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = 0;
    try {
        if (argc < 3 || argc > 4)
            throw std::invalid_argument("usage: write_wave FILE STEPS [KEPT]");
        write_wave(argv[1], std::stoul(argv[2]),
                   argc > 3 ? std::optional(std::stoul(argv[3])) : std::nullopt);
    } catch (const std::exception& error) {
        if (rank == 0) std::cerr << error.what() << std::endl;
        status = 2;
    }
    MPI_Finalize();
    return status;
}
