#include "convert.hpp"
#include "format/bp/reader.hpp"

namespace hyperslab::bindings {
namespace {

using bp::Id;
using bp::Reader;
using bp::Step;
using bp::StepView;
using Node = bp::NameTree::Node;

const Node& node_at(const Reader& reader, const py::str& path) {
    static const Node nothing;
    const Node* node = reader.catalog().names().find(from_str(path));
    return node != nullptr ? *node : nothing;
}

py::object to_attribute(const bp::AttributeValue& value) {
    if (value.type == bp::string_type) {
        const py::module_ numpy = py::module_::import("numpy");
        py::list strings;
        for (const std::string& text : value.strings) strings.append(py::bytes(text));
        if (value.is_array) return numpy.attr("array")(strings, "S");
        return numpy.attr("bytes_")(strings[0]);
    }
    const auto count = static_cast<py::ssize_t>(value.numbers.size() / value.type.size_bytes);
    const py::array numbers(to_dtype(value.type), {count}, {}, value.numbers.data());
    return value.is_array ? py::object(numbers) : numbers[py::int_(0)];
}

py::dict attributes(const Reader& reader, const py::str& path, StepView view) {
    py::dict result;
    for (const auto& [name, id] : node_at(reader, path).attributes) {
        if (const auto* value = reader.catalog().attributes()[id].value_in(view)) {
            result[to_str(name)] = to_attribute(*value);
        }
    }
    return result;
}

py::object attribute(const Reader& reader, const py::str& path, const py::str& name,
                     StepView view) {
    const auto& known = node_at(reader, path).attributes;
    const auto found = known.find(from_str(name));
    if (found == known.end()) return py::none();
    const auto* value = reader.catalog().attributes()[found->second].value_in(view);
    return value != nullptr ? to_attribute(*value) : py::none();
}

py::tuple describe(const Reader& reader, Id variable, Step step) {
    const bp::Description description = reader.describe(variable, step);
    py::list members;
    for (const bp::Member& member : description.members) {
        members.append(py::make_tuple(to_str(member.name), to_dtype(member.type), member.count,
                                      member.offset));
    }
    const bool local = description.kind == bp::Kind::local_array;
    return py::make_tuple(local ? py::object(py::none()) : to_tuple(description.shape),
                          to_dtype(description.type), members);
}

py::object first_coded_block(const TableHandle& table) {
    const auto coded = std::ranges::find_if(
        table->blocks, [](const BlockRecord& block) { return block.codec != BlockRecord::plain; });
    if (coded == table->blocks.end()) return py::none();
    return py::int_(coded - table->blocks.begin());
}

/// The extents of the blocks, if they lie on one grid as HDF5's chunks do.
py::object chunks(const TableHandle& table) {
    const BoxList& boxes = table->boxes;
    if (table->local || table->ndim() == 0) return py::none();
    if (boxes.size() < 2 && table->codecs.empty()) return py::none();
    Extents chunk(table->ndim(), 1);
    for (std::size_t block = 0; block < boxes.size(); ++block) {
        for (std::size_t axis = 0; axis < chunk.size() && !boxes[block].empty(); ++axis) {
            chunk[axis] = std::max(chunk[axis], boxes[block].count(axis));
        }
    }
    for (std::size_t block = 0; block < boxes.size(); ++block) {
        const BoxView box = boxes[block];
        for (std::size_t axis = 0; axis < chunk.size() && !box.empty(); ++axis) {
            const bool whole = box.count(axis) == chunk[axis] || box.hi(axis) == table->shape[axis];
            if (!whole || box.lo(axis) % chunk[axis] != 0) return py::none();
        }
    }
    return to_tuple(chunk);
}

void bind_metadata(py::module_ module) {
    py::class_<bp::Metadata>(module, "Metadata")
        .def(py::pickle(
            [](const bp::Metadata& metadata) { return to_bytes(bp::serialize(metadata)); },
            [](const py::bytes& bytes) { return bp::deserialize(view_of(bytes)); }));
    py::class_<bp::MetadataLoader>(module, "MetadataLoader")
        .def(py::init([](std::shared_ptr<Storage> storage, const py::str& path, bool in_memory,
                         int threads) {
            return bp::MetadataLoader(std::move(storage), from_str(path),
                                      in_memory ? bp::Residence::memory : bp::Residence::automatic,
                                      threads);
        }))
        .def("load", &bp::MetadataLoader::load, py::call_guard<WithoutGil>());
}

// The reader's calls keep the GIL, which is what lets `extend` run beside other threads.
void bind_reader(py::module_ module) {
    py::class_<Reader>(module, "Reader")
        .def(py::init([](std::shared_ptr<Storage> storage, const py::str& path,
                         const bp::Metadata& metadata) {
            return std::make_unique<Reader>(std::move(storage), from_str(path), metadata);
        }))
        .def("extend", &Reader::extend)
        .def("close", &Reader::close)
        .def("status",
             [](const Reader& reader) {
                 return py::make_tuple(reader.header().version, reader.catalog().step_count(),
                                       reader.header().writer_active, to_str(reader.damage()));
             })
        .def("is_flattened", [](const Reader& reader) { return reader.header().flattened; })
        .def("blocks_per_stored_step", &Reader::blocks_per_stored_step)
        .def("variable",
             [](const Reader& reader, const py::str& path, StepView view) {
                 const Node& node = node_at(reader, path);
                 return reader.catalog().is_variable(node, view) ? node.variable : std::nullopt;
             })
        .def("is_group",
             [](const Reader& reader, const py::str& path, StepView view) {
                 return reader.catalog().is_group(node_at(reader, path), view);
             })
        .def("members",
             [](const Reader& reader, const py::str& path, StepView view) {
                 py::list names;
                 for (const auto& name : reader.catalog().members(node_at(reader, path), view)) {
                     names.append(to_str(name));
                 }
                 return names;
             })
        .def("attributes", &attributes)
        .def("attribute", &attribute)
        .def("variable_name",
             [](const Reader& reader, Id variable) {
                 return to_str(reader.catalog().variables().at(variable).name);
             })
        .def("first_step",
             [](const Reader& reader, Id variable) {
                 return reader.catalog().variables().at(variable).step_in(std::nullopt);
             })
        .def("steps", [](const Reader& reader,
                         Id variable) { return reader.catalog().variables().at(variable).steps; })
        .def("describe", &describe)
        .def("all_blocks", [](const Reader& reader, Id variable,
                              Step step) { return to_handle(reader.all_blocks(variable, step)); })
        .def("tables", [](const Reader& reader, Id variable, const std::vector<Step>& steps) {
            std::vector<TableHandle> tables;
            tables.reserve(steps.size());
            for (const Step step : steps) tables.push_back(to_handle(reader.table(variable, step)));
            return tables;
        });
}

}  // namespace

void bind_bp(py::module_ module) {
    bind_metadata(module);
    bind_reader(module);
    module.def("first_coded_block", &first_coded_block);
    module.def("chunks", &chunks);
}

}  // namespace hyperslab::bindings
