#include "bindings.hpp"
#include "gil.hpp"
#include "system/cgroup.hpp"
#include "system/threads.hpp"

namespace hyperslab::bindings {
namespace {

/// Python handles signals on its main thread, which is the process's first, in a forked child too.
void check_signals() {
    if (gettid() != getpid()) return;
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

PYBIND11_MODULE(_core, core) {
    bind_errors();
    bind_geometry(core);
    bind_storage(core);
    bind_table(core);
    bind_catalog(core);
    bind_coverage(core);
    bind_read(core);
    bind_points(core);
    bind_codec(core.def_submodule("codec"));
    bind_bp(core.def_submodule("bp"));
    bind_ranks(core.def_submodule("ranks"));
    bind_reduce(core.def_submodule("reduce"));
    bind_pipeline(core.def_submodule("pipeline"));

    core.def("default_threads", [](int ranks_on_node) {
        return ranks_on_node > 0 ? default_threads(ranks_on_node) : default_threads();
    });
    core.def("parallel_for", [](std::size_t count, int threads, const py::object& task) {
        const WithoutGil released;
        parallel_for(count, threads, [&task](std::size_t number) {
            const WithGil gil;
            call_python(task, number);
        });
    });
    core.def("cgroup_memory_bytes", [] { return cgroup_limits().memory_bytes; });
    set_interrupt_check(check_signals);
    // Without the GIL, since a worker may be waiting for it in a decoder.
    py::module_::import("atexit").attr("register")(py::cpp_function([] {
        runs_python_exit = true;
        without_gil(stop_workers);
    }));
}

}  // namespace hyperslab::bindings
