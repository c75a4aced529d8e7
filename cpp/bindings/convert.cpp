#include "convert.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace hyperslab::bindings {
namespace {

constexpr char swapped_order = std::endian::native == std::endian::little ? '>' : '<';

py::str decode_utf8(std::string_view text, const char* errors) {
    PyObject* decoded =
        PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors);
    if (decoded == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::str>(decoded);
}

}  // namespace

py::str to_str(std::string_view name) { return decode_utf8(name, "surrogateescape"); }

py::str to_message(std::string_view text) { return decode_utf8(text, "backslashreplace"); }

std::string from_str(py::handle name) {
    if (PyBytes_Check(name.ptr())) return py::reinterpret_borrow<py::bytes>(name);
    PyObject* encoded = PyUnicode_AsEncodedString(name.ptr(), "utf-8", "surrogateescape");
    if (encoded == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::bytes>(encoded);
}

BytesView view_of(const py::bytes& bytes) {
    return std::as_bytes(std::span<const char>(static_cast<std::string_view>(bytes)));
}

py::tuple to_tuple(ExtentsView extents) {
    py::tuple tuple(extents.size());
    for (std::size_t i = 0; i < extents.size(); ++i) tuple[i] = extents[i];
    return tuple;
}

py::object to_box(const Box& box) {
    PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> box_class;
    box_class.call_once_and_store_result(
        [] { return py::module_::import("hyperslab._base.box").attr("Box"); });
    return call_python(box_class.get_stored(), to_tuple(box.start), to_tuple(box.count));
}

Box from_box(py::handle box) {
    return {box.attr("start").cast<Extents>(), box.attr("count").cast<Extents>()};
}

py::dtype to_dtype(const DataType& type) {
    // NumPy takes as long to parse a type's name as a catalogue does to find a dataset.
    static std::vector<std::pair<DataType, py::handle>> known;  // never freed: it outlives Python
    for (const auto& [other, dtype] : known) {
        if (other == type) return py::reinterpret_borrow<py::dtype>(dtype);
    }
    const char code[] = {type.swapped ? swapped_order : '=', static_cast<char>(type.kind), '\0'};
    py::dtype dtype(concat(code, type.size_bytes));
    if (type.kind != DataType::Kind::opaque && type.kind != DataType::Kind::text)
        known.emplace_back(type, dtype.inc_ref());
    return dtype;
}

py::object numpy_format(const char* function) {
    return py::module_::import("numpy.lib.format").attr(function);
}

py::dtype to_dtype(const std::string& descr, std::size_t size_bytes) {
    try {
        py::dtype dtype = numpy_format("descr_to_dtype")(
            py::module_::import("ast").attr("literal_eval")(to_str(descr)));
        if (std::cmp_equal(dtype.itemsize(), size_bytes)) return dtype;
    } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_Exception)) throw;
        throw CorruptFileError(
            concat("the .npy header has no valid dtype (", from_str(py::str(error.value())), ")"));
    }
    throw CorruptFileError(concat("the .npy header's dtype does not have ", size_bytes, " bytes"));
}

DataType from_dtype(const py::dtype& dtype) {
    if (holds_objects(dtype)) {
        throw py::type_error("a type that holds Python objects cannot be read as plain cells");
    }
    DataType type{DataType::Kind::opaque, static_cast<std::size_t>(dtype.itemsize())};
    if (std::string_view("biufcS").find(dtype.kind()) != std::string_view::npos) {
        type.kind = static_cast<DataType::Kind>(dtype.kind());
        type.swapped = dtype.byteorder() == swapped_order;
    }
    return type;
}

py::array empty_array(const py::dtype& dtype, const Py_intptr_t* shape, int ndim) {
    const auto& numpy = py::detail::npy_api::get();
    PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, dtype.inc_ref().ptr(), ndim,
                                                  shape, nullptr, nullptr, 0, nullptr);
    if (array == nullptr) throw py::error_already_set();
    return py::reinterpret_steal<py::array>(array);
}

Selection to_selection(const py::sequence& axes) {
    Selection selection;
    selection.axes.reserve(axes.size());
    for (const py::object axis : axes) {
        if (py::isinstance<py::tuple>(axis)) {
            const auto [start, count, step] = axis.cast<std::tuple<Index, Index, Index>>();
            selection.axes.push_back(AxisSelection::range(start, count, step));
        } else {
            const py::array_t<Index, py::array::c_style> list(axis);
            selection.axes.push_back(
                AxisSelection::list({list.data(), static_cast<std::size_t>(list.size())}));
        }
    }
    return selection;
}

ArrayView to_view(py::array& array, ExtentsView shape, std::size_t cell_bytes) {
    const auto ndim = static_cast<std::size_t>(array.ndim());
    if (!std::ranges::equal(shape, std::span(array.shape(), ndim)) ||
        static_cast<std::size_t>(array.itemsize()) != cell_bytes || !array.writeable()) {
        throw py::value_error(concat("the output must be a writable array of shape ",
                                     to_string(shape), " with cells of ", cell_bytes, " bytes"));
    }
    return {static_cast<std::byte*>(array.mutable_data()),
            Extents(array.strides(), array.strides() + ndim)};
}

BytesView dense_cells(const py::array& array, Index cells, std::size_t cell_bytes) {
    constexpr int wanted =
        static_cast<int>(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
    if ((array.flags() & wanted) != wanted || array.size() != cells ||
        std::cmp_not_equal(array.itemsize(), cell_bytes)) {
        throw py::value_error(
            concat("a dense array of ", cells, " cells of ", cell_bytes, " bytes is needed"));
    }
    return {static_cast<const std::byte*>(array.data()), static_cast<std::size_t>(array.nbytes())};
}

void warn(const Warnings& warnings) {
    for (const std::string& warning : warnings) {
        py::module_::import("hyperslab._base.errors").attr("warn")(to_message(warning));
    }
}

}  // namespace hyperslab::bindings
