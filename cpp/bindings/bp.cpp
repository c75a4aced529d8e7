// Writing BP: a dataset's folder, and BP5's steps.
#include "codec/adios_encoders.hpp"
#include "format/bp/write/writer.hpp"
#include "transport.hpp"

namespace hyperslab::bindings {
namespace {

struct BoundEncoder {
    Encoder encode;
};

/// `function` gets a block as an array, on any thread, and returns its payload.
BoundEncoder python_encoder(py::object function) {
    // Copies of an encoder are made and dropped without the GIL.
    const std::shared_ptr<py::object> held(new py::object(std::move(function)),
                                           [](py::object* own) {
                                               const WithGil gil;
                                               delete own;
                                           });
    return {[held](const BlockLayout& block, BytesView cells, Buffer& room) {
        const WithGil gil;
        const py::array array(to_dtype(block.type), Extents(block.count.begin(), block.count.end()),
                              cells.data());
        const py::bytes payload = call_python(*held, array);
        const MutableBytesView out = room.room(view_of(payload).size());
        std::ranges::copy(view_of(payload), out.data());
        return BytesView(out);
    }};
}

/// From `bytes`, a list of them, or an array with at most one axis.
AttributeValue to_stored_value(py::handle value) {
    constexpr DataType text{DataType::Kind::text, 1};
    if (py::isinstance<py::bytes>(value)) return {text, false, {}, {from_str(value)}};
    if (py::isinstance<py::list>(value)) {
        return {text, true, {}, value.cast<std::vector<std::string>>()};
    }
    const auto array = value.cast<py::array>();
    const BytesView numbers = dense_cells(array, array.size(), array.itemsize());
    return {from_dtype(array.dtype()), array.ndim() > 0, {numbers.begin(), numbers.end()}};
}

struct BoundStep {
    bp::StepToWrite step;
    /// They own the cells.
    std::vector<py::list> arrays;

    /// `rows` are as for `Table.from_outline`.
    void add_array(py::handle name, const py::dtype& dtype, Extents shape, bool local,
                   const BoundEncoder* encoder, Extents chunks,
                   const py::array_t<Index, py::array::c_style>& rows, const py::list& cells) {
        const std::size_t ndim = shape.size();
        if (ndim > max_ndim || std::cmp_not_equal(rows.size(), cells.size() * (2 * ndim + 1)) ||
            (!chunks.empty() && (chunks.size() != ndim || std::ranges::min(chunks) < 1))) {
            throw py::value_error("the rows, the cells or the chunks do not fit the shape");
        }
        bp::ArrayToWrite array{from_str(name),
                               from_dtype(dtype),
                               std::move(shape),
                               local,
                               encoder != nullptr ? encoder->encode : Encoder(),
                               std::move(chunks),
                               BoxList(ndim)};
        const Index* row = rows.data();
        for (const py::handle block : cells) {
            Corners box(ndim);
            for (std::size_t axis = 0; axis < ndim; ++axis) {
                box.lo(axis) = row[axis];
                box.hi(axis) = row[axis] + row[ndim + axis];
            }
            row += 2 * ndim + 1;
            if (!py::isinstance<py::array>(block)) throw py::type_error("cells must be arrays");
            array.boxes.push_back(box.view());
            array.cells.push_back(dense_cells(py::reinterpret_borrow<py::array>(block),
                                              box.view().size(), array.type.size_bytes)
                                      .data());
        }
        step.arrays.push_back(std::move(array));
        arrays.push_back(cells);
    }
};

void bind_folder(py::module_ module) {
    using Released = py::call_guard<WithoutGil>;
    py::class_<bp::Folder>(module, "Folder")
        .def(py::init([](py::handle name, py::handle path) {
            return bp::Folder(from_str(name), from_str(path));
        }))
        .def("is_dataset", &bp::Folder::is_dataset)
        .def("parts", &bp::Folder::parts)
        .def("stored_version", &bp::Folder::stored_version)
        .def("clear", &bp::Folder::clear, Released())
        .def("settle", &bp::Folder::settle, Released())
        .def("resume",
             [](const bp::Folder& folder, std::uint64_t steps, py::handle damage,
                std::optional<std::uint64_t> kept) {
                 return folder.resume(steps, from_str(damage), kept);
             })
        .def("set_active", &bp::Folder::set_active)
        .def("sync", &bp::Folder::sync, Released());
}

void bind_step_writer(py::module_ module) {
    py::class_<bp::StepWriter>(module, "StepWriter")
        .def(py::init([](py::handle transport, const bp::Folder& folder, int subfiles, bool sync,
                         int threads) {
            return on_ranks(transport, [&](const Communicator& comm) {
                return std::make_unique<bp::StepWriter>(
                    comm, folder, bp::StepWriterOptions{subfiles, sync, threads});
            });
        }))
        .def("has_operator",
             [](const bp::StepWriter& writer, py::handle name) {
                 const auto form = writer.stored_forms().find(from_str(name));
                 return form != writer.stored_forms().end() && form->second.has_operator;
             })
        .def("write",
             [](bp::StepWriter& writer, py::handle transport, const BoundStep& step,
                const py::object& after_batch) {
                 on_ranks(transport, [&](const Communicator& comm) {
                     writer.write(comm, step.step, [&] {
                         const WithGil gil;
                         call_python(after_batch);
                     });
                 });
             })
        .def("close", &bp::StepWriter::close, py::call_guard<WithoutGil>());
}

}  // namespace

void bind_bp(py::module_ module) {
    bind_folder(module);
    py::class_<BoundEncoder>(module, "Encoder").def(py::init(&python_encoder));
    module.def("encoder",
               [](const std::string& name, const std::map<std::string, std::string>& parameters,
                  const py::dtype& dtype) {
                   Encoder encoder = codec::adios_encoder(name, parameters, from_dtype(dtype));
                   return encoder ? std::optional(BoundEncoder{std::move(encoder)}) : std::nullopt;
               });
    py::class_<BoundStep>(module, "Step")
        .def(py::init<>())
        .def("add_array", &BoundStep::add_array)
        .def("add_value",
             [](BoundStep& bound, py::handle name, py::handle value) {
                 bound.step.values.emplace_back(from_str(name), to_stored_value(value));
             })
        .def("add_attribute", [](BoundStep& bound, py::handle name, py::handle value) {
            bound.step.attributes.emplace_back(from_str(name), to_stored_value(value));
        });
    bind_step_writer(module);
}

}  // namespace hyperslab::bindings
