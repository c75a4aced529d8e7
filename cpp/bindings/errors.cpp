// The one place where the core's exceptions become Python's.
#include <stdexcept>
#include <system_error>

#include "convert.hpp"
#include "format/registry.hpp"
#include "hyperslab/coverage.hpp"

namespace hyperslab::bindings {
namespace {

py::object error_class(const char* name) {
    return py::module_::import("hyperslab._base.errors").attr(name);
}

void raise(const py::object& error) { py::set_error(py::type::handle_of(error), error); }

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const CoverageError& error) {
        const py::object coverage =
            py::module_::import("hyperslab._engine.coverage").attr("Coverage")(error.coverage());
        raise(error_class("CoverageError")(to_message(error.what()), coverage));
    } catch (const FolderError& error) {
        raise(error_class("FolderError")(to_message(error.what())));
    } catch (const UnfinishedError& error) {
        raise(error_class("UnfinishedError")(to_message(error.what())));
    } catch (const CorruptFileError& error) {
        raise(error_class("CorruptFileError")(to_message(error.what())));
    } catch (const UnsupportedError& error) {
        raise(error_class("UnsupportedError")(to_message(error.what())));
    } catch (const SystemError& error) {
        raise(py::handle(PyExc_OSError)(error.code(), std::generic_category().message(error.code()),
                                        to_str(error.path())));
    } catch (const Error& error) {
        raise(error_class("Error")(to_message(error.what())));
    } catch (const std::invalid_argument& error) {
        py::set_error(PyExc_ValueError, to_message(error.what()));
    } catch (const std::out_of_range& error) {
        py::set_error(PyExc_IndexError, to_message(error.what()));
    }
}

}  // namespace

void bind_errors() { py::register_local_exception_translator(translate); }

}  // namespace hyperslab::bindings
