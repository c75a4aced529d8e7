// Leaving and entering the interpreter.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

namespace hyperslab::bindings {

/// Releases the GIL for a scope. Unlike pybind11's, it is safe in a daemon thread at exit, which
/// Python ends by unwinding it: that would abort the process, so the thread sleeps instead.
class WithoutGil {
   public:
    WithoutGil() : state_(PyEval_SaveThread()) {}
    WithoutGil(const WithoutGil&) = delete;
    WithoutGil& operator=(const WithoutGil&) = delete;
    ~WithoutGil() {
        try {
            PyEval_RestoreThread(state_);
        } catch (const abi::__forced_unwind&) {
            while (true) pause();
        }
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

}  // namespace hyperslab::bindings
