// The executor's lock is never taken with the GIL held: its threads may want the GIL, to decode or
// to drop a Python exception.
#include "pipeline.hpp"

#include <pybind11/native_enum.h>

#include "pipeline/sample_order.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

struct CloseAndDelete {
    void operator()(Executor* executor) const {
        without_gil([&] { executor->close(); });
        delete executor;
    }
};
using ExecutorHandle = std::unique_ptr<Executor, CloseAndDelete>;

/// `allocate(size_bytes)` returns an array of so many bytes.
ExecutorHandle make_executor(Graph graph, int threads, const py::object& allocate) {
    MemoryPool::Allocator allocator;
    if (!allocate.is_none()) {
        allocator = [function = share_with_workers(allocate)](std::size_t size_bytes) {
            const WithGil gil;
            py::array memory = call_python(*function, size_bytes);
            const Extents shape{static_cast<Index>(size_bytes)};
            std::byte* const data = to_view(memory, shape, 1).data;
            return MemoryPool::Allocation(share_with_workers(memory), data);
        };
    }
    return ExecutorHandle(new Executor(std::move(graph), threads, std::move(allocator)));
}

void wait(Executor& executor, const JobPtr& job) {
    constexpr std::chrono::milliseconds between_signal_checks{50};
    while (!without_gil([&] { return executor.wait(job, between_signal_checks); })) {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    }
}

py::list warnings_of(const Job& job) {
    py::list messages;
    for (const std::string& warning : job.warnings()) messages.append(to_message(warning));
    return messages;
}

void fail_call(Executor& executor, const Executor::Call& call, const py::object& exception) {
    py::set_error(py::type::handle_of(exception), exception);
    const std::exception_ptr error = std::make_exception_ptr(py::error_already_set());
    without_gil([&] { executor.answer(call, {}, error); });
}

void bind_order(py::module_ module) {
    py::native_enum<Shuffle>(module, "Shuffle", "enum.Enum")
        .value("none", Shuffle::none)
        .value("within_shards", Shuffle::within_shards)
        .value("across_shards", Shuffle::across_shards)
        .finalize();
    py::class_<SampleOrder>(module, "SampleOrder")
        .def(py::init<Index, Index, Index, bool, Shuffle, Index, std::uint64_t, std::uint64_t>())
        .def("shard_size", &SampleOrder::shard_size)
        .def("take", [](const SampleOrder& order, Index pass, Index offset, std::size_t count,
                        Index pass_length) {
            Position position{pass, offset};
            const BatchPtr draws = order.take(position, count, pass_length);
            return py::make_tuple(draws, position.pass, position.offset);
        });
}

}  // namespace

std::shared_ptr<py::object> share_with_workers(const py::object& object) {
    return {new py::object(object), [](py::object* held) {
                const WithGil gil;
                delete held;
            }};
}

void bind_pipeline(py::module_ module) {
    const py::call_guard<WithoutGil> released;
    py::class_<Graph>(module, "Graph")
        .def(py::init())
        .def("add_feed", &Graph::add_feed)
        .def("add_constant", &Graph::add_constant)
        .def("add", py::overload_cast<std::string, Operator, Arguments, bool>(&Graph::add))
        .def("add", py::overload_cast<std::string, BatchSummary, Arguments, bool>(&Graph::add))
        .def("add_call", &Graph::add_call)
        .def("stage_count", [](const Graph& graph) { return graph.stages().size(); })
        .def("add_output", &Graph::add_output);
    py::class_<Job, JobPtr>(module, "Job")
        .def("outputs", &Job::outputs)
        .def("warnings", warnings_of);
    py::class_<Executor::Call>(module, "Call")
        .def_readonly("stage", &Executor::Call::stage)
        .def_readonly("inputs", &Executor::Call::inputs)
        .def_property_readonly("size", [](const Executor::Call& call) { return call.job->size(); });
    py::class_<Executor, ExecutorHandle>(module, "Executor")
        .def(py::init(&make_executor))
        .def("submit", &Executor::submit, released)
        .def("wait", wait)
        .def("next_call", &Executor::next_call, released)
        .def(
            "answer",
            [](Executor& executor, const Executor::Call& call,
               const std::vector<BatchPtr>& results) { executor.answer(call, results); },
            released)
        .def("fail", fail_call)
        .def("close", &Executor::close, released);
    bind_order(module);
    bind_pipeline_batch(module);
    bind_pipeline_device(module);
    bind_pipeline_operators(module);
    bind_pipeline_readers(module);
}

}  // namespace hyperslab::bindings
