// An array's blocks.
#include <algorithm>
#include <cstring>
#include <map>

#include "convert.hpp"
#include "index/composed.hpp"
#include "index/lazy_table.hpp"
#include "read/decode_block.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;
using IndexArray = py::array_t<Index, py::array::c_style | py::array::forcecast>;

const BlockRecord& record_of(const BlockTable& table, std::size_t block) {
    return table.blocks.at(block);
}

/// Per block a row: the start, the count and the writer.
IndexArray outline_of(const BlockTable& table) {
    IndexArray rows({table.blocks.size(), 2 * table.ndim() + 1});
    Index* next = rows.mutable_data();
    for (std::size_t block = 0; block < table.blocks.size(); ++block) {
        const Box box = table.written_box(block);
        next = std::ranges::copy(box.count, std::ranges::copy(box.start, next).out).out;
        *next++ = table.blocks[block].writer;
    }
    return rows;
}

TableHandle from_outline(const py::str& file, const py::str& name, Extents shape,
                         const IndexArray& rows, Index step, bool exact) {
    const std::size_t ndim = shape.size();
    if (rows.ndim() != 2 || static_cast<std::size_t>(rows.shape(1)) != 2 * ndim + 1) {
        throw py::value_error("each row must hold a start, a count and a writer");
    }
    TableHandle table = outline_table(from_str(file), from_str(name), std::move(shape));
    table->step = step;
    table->exact = exact;
    for (py::ssize_t block = 0; block < rows.shape(0); ++block) {
        const Index* row = rows.data(block, 0);
        table->add({row, ndim}, {row + ndim, ndim},
                   {.writer = static_cast<std::int32_t>(row[2 * ndim])});
    }
    return table;
}

std::string codec_of(const BlockTable& table, std::size_t block) {
    const std::uint32_t codec = record_of(table, block).codec;
    if (codec == BlockRecord::plain) return "";
    return with_context([&] { return table.label(block); },
                        [&] {
                            const bool needs_head = is_named_by_head(table.codecs[codec]);
                            return codec_name(table.codecs[codec],
                                              needs_head ? read_head(table, block) : Bytes());
                        });
}

py::object min_max_of(const BlockTable& table, std::size_t block) {
    record_of(table, block);
    const BytesView both = table.extremes(block);
    return both.empty() ? py::object(py::none()) : to_bytes(both);
}

/// Two cells for each block, and whether they are known; or None.
py::object all_min_max_of(const BlockTable& table) {
    if (table.min_max.empty()) return py::none();
    py::array_t<bool> known(std::ssize(table.blocks));
    for (std::size_t block = 0; block < table.blocks.size(); ++block) {
        known.mutable_data()[block] = table.has_min_max.empty() || table.has_min_max[block];
    }
    return py::make_tuple(to_bytes(table.min_max), known);
}

/// Each file that holds blocks, with the size that they need it to have.
py::dict extents_of(const BlockTable& table) {
    std::vector<std::uint64_t> ends(table.sources.size());
    for (const BlockRecord& record : table.blocks) {
        if (record.stored_bytes == 0) continue;
        ends[record.source] = std::max(ends[record.source], record.offset + record.stored_bytes);
    }
    py::dict extents;
    for (std::size_t source = 0; source < ends.size(); ++source) {
        const std::string& path = table.sources[source]->path();
        if (ends[source] > 0 && !path.empty()) extents[to_str(path)] = ends[source];
    }
    return extents;
}

/// The blocks whose bytes are not there, by their file, or by the cause where they have none.
py::dict lost_blocks(const BlockTable& table) {
    std::map<std::string, std::vector<std::size_t>> lost;
    for (std::size_t block = 0; block < table.blocks.size() && !table.outline; ++block) {
        if (table.boxes[block].empty()) continue;
        const BlockRecord& record = table.blocks[block];
        const Source& source = *table.sources[record.source];
        try {
            source.require(record.offset, record.stored_bytes);
        } catch (const CorruptFileError& error) {
            lost[source.path().empty() ? error.what() : source.path()].push_back(block);
        }
    }
    py::dict by_file;
    for (const auto& [file, blocks] : lost) by_file[to_str(file)] = blocks;
    return by_file;
}

py::object first_coded_block(const TableHandle& table) {
    const auto coded = std::ranges::find_if(
        table->blocks, [](const BlockRecord& block) { return block.codec != BlockRecord::plain; });
    if (coded == table->blocks.end()) return py::none();
    return py::int_(coded - table->blocks.begin());
}

/// The extents of the blocks, if they lie on one grid as HDF5's chunks do.
py::object grid_of(const TableHandle& table) {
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

/// The places of the tables whose shape, type or readability is not that of the table before.
std::vector<std::size_t> changes_of_kind(const std::vector<const BlockTable*>& tables) {
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < tables.size(); ++i) {
        if (i == 0 || tables[i]->shape != tables[i - 1]->shape ||
            tables[i]->type != tables[i - 1]->type ||
            tables[i]->outline != tables[i - 1]->outline) {
            places.push_back(i);
        }
    }
    return places;
}

bool decode_in_python(const BlockTable& table, std::size_t block, MutableBytesView out) {
    const WithGil gil;
    const py::object cells =
        call_python(import_module("hyperslab._engine.fallback").attr("decode_block"),
                    py::cast(&table, py::return_value_policy::reference), block);
    if (cells.is_none()) return false;
    const py::array array = py::array::ensure(cells, py::array::c_style);
    if (!array || static_cast<std::size_t>(array.nbytes()) != out.size()) {
        throw CorruptFileError("the block does not decode to the size of its box");
    }
    std::memcpy(out.data(), array.data(), out.size());
    return true;
}

}  // namespace

void bind_table(py::module_ core) {
    using Table = const BlockTable&;
    py::class_<BlockTable, TableHandle>(core, "Table")
        .def_static("from_outline", from_outline, "file"_a, "name"_a, "shape"_a, "rows"_a,
                    "step"_a = -1, "exact"_a = true)
        .def_readonly("storage", &BlockTable::storage)
        .def_readonly("step", &BlockTable::step)
        .def_readonly("local", &BlockTable::local)
        .def_readonly("exact", &BlockTable::exact)
        .def_readonly("column_major", &BlockTable::column_major)
        .def_readonly("only_block", &BlockTable::only_block)
        .def_readonly("is_outline", &BlockTable::outline)
        .def_property_readonly("name", [](Table table) { return to_str(table.name); })
        .def_property_readonly("shape", [](Table table) { return to_tuple(table.shape); })
        .def_property_readonly("dtype", [](Table table) { return to_dtype(table.type); })
        .def_property_readonly("has_whole", has_whole)
        .def("whole",
             [](const TableHandle& table) {
                 if (!table->finder) return table;
                 return to_handle(without_gil([&] { return whole_table(table); }));
             })
        .def(
            "narrowed",
            [](const TableHandle& table, const py::sequence& axes, bool to_bounds) {
                if (!table->finder) return table;
                Selection selection = to_selection(axes);
                if (to_bounds) selection = Selection::of(selection.bounds());
                return to_handle(without_gil([&] { return table_for(table, selection); }));
            },
            "axes"_a, "to_bounds"_a = true)
        .def("__len__", [](Table table) { return table.blocks.size(); })
        .def("label", [](Table table) { return to_message(table.label()); })
        .def("box",
             [](Table table, std::size_t block) {
                 record_of(table, block);
                 return to_box(table.written_box(block));
             })
        .def("stored_shape",
             [](Table table, std::size_t block) {
                 record_of(table, block);
                 return to_tuple(table.boxes[block].box().count);
             })
        .def("writer",
             [](Table table, std::size_t block) { return record_of(table, block).writer; })
        .def("stored_bytes",
             [](Table table, std::size_t block) { return record_of(table, block).stored_bytes; })
        .def("codec", codec_of)
        .def("min_max", min_max_of)
        .def("all_min_max", all_min_max_of)
        .def("outline", outline_of)
        .def("extents", extents_of)
        .def("lost", lost_blocks)
        .def("first_coded_block", first_coded_block)
        .def("grid", grid_of)
        .def("find",
             [](Table table, const py::sequence& axes) {
                 const Selection selection = to_selection(axes);
                 selection.check_within(table.shape);
                 return table.find(selection);
             })
        .def("single_block",
             [](Table table, std::size_t block) { return to_handle(single_block(table, block)); });

    core.def("stack_steps", [](const std::vector<TableHandle>& layers, const Extents& places,
                               Extents shape, py::handle path) {
        const std::string name = from_str(path);
        const std::vector<TablePtr> tables(layers.begin(), layers.end());
        return to_handle(
            without_gil([&] { return stack_steps(tables, places, std::move(shape), name); }));
    });
    core.def("join_blocks", [](const TableHandle& table) { return to_handle(join_blocks(table)); });
    core.def("changes_of_kind", changes_of_kind);
    set_fallback_decoder(decode_in_python);
}

}  // namespace hyperslab::bindings
