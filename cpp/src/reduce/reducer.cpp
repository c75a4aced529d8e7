#include "reduce/reducer.hpp"

#include <stdexcept>

#include "number/dispatch.hpp"

namespace hyperslab {

Reducer::Reducer(std::vector<DataType> types, bool weighted)
    : types_(std::move(types)), weighted_(weighted) {
    for (const DataType& type : types_) {
        if (!with_number_type(type, [](auto /*number*/) {})) {
            throw std::invalid_argument("only real numbers, integers and booleans can be reduced");
        }
    }
}

BoxList Reducer::find_bands(const BlockTable& /*table*/, const Selection& selection,
                            bool /*column_major*/) {
    BoxList bands(selection.ndim());
    bands.push_back(selection.space().view());
    return bands;
}

}  // namespace hyperslab
