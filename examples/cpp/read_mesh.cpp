// Reads a mesh of an openPMD series in SI units, one part on each rank. Given a last iteration, it
// waits for a running simulation to write it.
//
//     mpirun -n 2 read_mesh diags/sim_%T.bp E/x [LAST]
#include <mpi.h>

#include <exception>
#include <hyperslab/file.hpp>
#include <hyperslab/mpi.hpp>
#include <iomanip>
#include <iostream>
#include <numeric>

namespace hs = hyperslab;

/// The sum of a component's values, in SI units.
double sum_of(const hs::Group& meshes, const std::string& name) {
    // openPMD stores a constant as a group with its value.
    if (meshes.has_group(name)) {
        const hs::Group constant = meshes.group(name);
        const hs::Extents shape = constant.attribute("shape").values<hs::Index>();
        return constant.attribute("value").value<double>() *
               constant.attribute("unitSI").value<double>() *
               static_cast<double>(hs::cell_count(shape));
    }
    const hs::Dataset field = meshes.dataset(name).astype<double>();
    const hs::Part<double> part = field.distribute<double>(field.box());
    double sum = std::accumulate(part.data.begin(), part.data.end(), 0.0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum * field.attribute("unitSI").value<double>();
}

void print_integral(const hs::Group& root, const std::string& name, int rank) {
    const hs::Group iteration = root.group("data");
    const hs::Group meshes = iteration.group(root.attribute("meshesPath").value<std::string>());
    const std::string record = name.substr(0, name.find('/'));
    const hs::Object mesh = meshes.has_group(record) ? hs::Object(meshes.group(record))
                                                     : hs::Object(meshes.dataset(record));
    // The unit of the grid is one for all axes, or one for each.
    const std::vector<double> spacing = mesh.attribute("gridSpacing").values<double>();
    const std::vector<double> units = mesh.attribute("gridUnitSI").values<double>();
    double integral = sum_of(meshes, name);
    for (std::size_t axis = 0; axis < spacing.size(); ++axis) {
        integral *= spacing[axis] * units.at(units.size() > 1 ? axis : 0);
    }
    const double seconds = iteration.attribute("time").value<double>() *
                           iteration.attribute("timeUnitSI").value<double>();
    if (rank == 0) {
        std::cout << std::setprecision(12) << "iteration " << root.iteration().value_or(0)
                  << " time " << seconds << " integral " << integral << std::endl;
    }
}

int main(int argc, char** argv) {
    int provided = 0;
    int rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = 0;
    try {
        if (argc < 3) throw std::invalid_argument("usage: read_mesh SERIES MESH [LAST]");
        const hs::File series(argv[1], hs::mpi_communicator(MPI_COMM_WORLD), {.series = true});
        const auto visit = [&](const hs::Group& root) { print_integral(root, argv[2], rank); };
        if (argc > 3) {
            series.follow(visit,
                          {.timeout = std::chrono::minutes(1), .until = std::stoull(argv[3])});
        } else if (series.step_count() > 0) {
            series.follow(
                visit, {.timeout = std::chrono::seconds(0), .until = series.iterations().back()});
        }
    } catch (const std::exception& error) {
        if (rank == 0) std::cerr << error.what() << std::endl;
        status = 2;
    }
    MPI_Finalize();
    return status;
}
