// Leaving and entering the interpreter. At exit, Python ends a daemon thread that wants the GIL by
// unwinding it, which aborts the process in C++ code. Unlike pybind11's, these let it sleep
// instead.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <optional>

namespace hyperslab::bindings {

/// Set on the one thread that may use Python while it shuts down.
inline thread_local bool runs_python_exit = false;

[[noreturn]] inline void sleep_for_good() {
    while (true) pause();
}

/// Runs `work`, which may wait for the GIL. It must own no Python object meanwhile.
template <class Work>
decltype(auto) or_sleep_at_exit(const Work& work) {
    try {
        return work();
    } catch (const abi::__forced_unwind&) {
        sleep_for_good();
    }
}

/// Releases the GIL for a scope.
class WithoutGil {
   public:
    WithoutGil() : state_(PyEval_SaveThread()) {}
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() {
        or_sleep_at_exit([this] { PyEval_RestoreThread(state_); });
    }

   private:
    PyThreadState* state_;
};

/// Runs `work`, which must touch no Python object, while other Python threads go on.
template <class Work>
decltype(auto) without_gil(const Work& work) {
    const WithoutGil released;
    return work();
}

/// Holds the GIL for a scope, on any thread. Within it, run Python code by `call_python`.
class WithGil {
   public:
    WithGil() {
        if (Py_IsInitialized() == 0 && !runs_python_exit) sleep_for_good();
        or_sleep_at_exit([this] { gil_.emplace(); });
    }

   private:
    std::optional<pybind11::gil_scoped_acquire> gil_;
};

template <class... Arguments>
pybind11::object call_python(const pybind11::object& function, Arguments&&... arguments) {
    const pybind11::tuple packed = pybind11::make_tuple(std::forward<Arguments>(arguments)...);
    PyObject* result =
        or_sleep_at_exit([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
    if (result == nullptr) throw pybind11::error_already_set();
    return pybind11::reinterpret_steal<pybind11::object>(result);
}

inline pybind11::module_ import_module(const char* name) {
    return or_sleep_at_exit([name] { return pybind11::module_::import(name); });
}

}  // namespace hyperslab::bindings
