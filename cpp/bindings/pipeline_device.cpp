// Batches whose cells are on a device. The core holds their shapes and recipes, and Python the
// rest.
#include "pipeline.hpp"
#include "pipeline/numbers.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pipeline;

BatchPtr outline(const py::dtype& dtype, const std::vector<Extents>& shapes,
                 const std::string& layout) {
    auto batch = std::make_shared<Batch>(shapes.size(), nullptr);
    for (std::size_t place = 0; place < shapes.size(); ++place) {
        Task task(*batch, place);
        task.on_device = true;
        task.allocate(to_cell_type(dtype), shapes[place]).set_layout(layout);
    }
    batch->check_alike();
    return batch;
}

/// The caller has to fill it.
BatchPtr empty_like(const Batch& model, const Executor* executor) {
    auto batch = std::make_shared<Batch>(model.size(), pool_of(executor));
    for (std::size_t place = 0; place < model.size(); ++place) {
        Task(*batch, place).allocate_like(model[place].type, model[place]).source =
            model[place].source;
    }
    return batch;
}

/// Each sample's shape and recipe, or only the first's if `merged` and all are the same.
py::list recipes(const Batch& batch, bool merged) {
    for (std::size_t place = 1; merged && place < batch.size(); ++place) {
        merged = batch[place].shape == batch[0].shape && *batch[place].recipe == *batch[0].recipe;
    }
    py::list all;
    for (std::size_t place = 0; place < (merged ? 1 : batch.size()); ++place) {
        all.append(py::make_tuple(to_tuple(batch[place].shape), *batch[place].recipe));
    }
    return all;
}

py::list listed_pieces(const Recipe& recipe) {
    py::list pieces;
    for (const Piece& piece : recipe.pieces) {
        pieces.append(
            py::make_tuple(piece.offset, piece.strides, piece.box.start, piece.box.count));
    }
    return pieces;
}

}  // namespace

void bind_pipeline_device(py::module_ module) {
    py::class_<Recipe>(module, "Recipe")
        .def_readonly("operation", &Recipe::operation)
        .def_property_readonly("pieces", listed_pieces)
        .def_property_readonly("fill", [](const Recipe& recipe) { return to_bytes(recipe.fill); })
        .def_property_readonly(
            "dtype", [](const Recipe& recipe) { return from_cell_type(cell_type(recipe.type)); })
        .def_readonly("axes", &Recipe::axes)
        .def_readonly("ddof", &Recipe::ddof)
        .def_readonly("epsilon", &Recipe::epsilon);
    module.def("outline", outline);
    module.def("empty_like", empty_like);
    module.def("recipes", recipes);
    module.def("device_cells", [](const Batch& batch) -> py::object {
        const auto* cells = static_cast<const py::object*>(batch.device_cells.get());
        return cells != nullptr ? *cells : py::none();
    });
    module.def("set_device_cells", [](Batch& batch, const py::object& cells) {
        batch.device_cells = cells.is_none() ? nullptr : share_with_workers(cells);
    });
}

}  // namespace hyperslab::bindings
