#pragma once

#include <utility>

#include "convert.hpp"

namespace hyperslab::bindings {

/// An index of in-range integers and rising slices, the kind that loops use.
struct BasicIndex {
    Selection selection;
    Py_intptr_t shape[max_ndim];
    int result_ndim = 0;
    bool has_ellipsis = false;
    std::uint32_t dropped_axes = 0;

    /// False for any other key, which Python then takes apart or refuses.
    bool parse(PyObject* key, ExtentsView extents) {
        const bool tuple = PyTuple_CheckExact(key);
        const auto count = static_cast<std::size_t>(tuple ? PyTuple_GET_SIZE(key) : 1);
        selection.axes.reserve(extents.size());
        for (std::size_t i = 0; i < count; ++i) {
            PyObject* item = tuple ? PyTuple_GET_ITEM(key, i) : key;
            if (item == Py_Ellipsis) {
                if (std::exchange(has_ellipsis, true)) return false;
                keep_whole(extents, count - 1 - i);
            } else if (selection.ndim() == extents.size() ||
                       !add(item, extents[selection.ndim()])) {
                PyErr_Clear();
                return false;
            }
        }
        keep_whole(extents, 0);
        return true;
    }

   private:
    bool add(PyObject* item, Index extent) {
        if (PySlice_Check(item)) {
            Py_ssize_t start = 0;
            Py_ssize_t stop = 0;
            Py_ssize_t step = 0;
            if (PySlice_Unpack(item, &start, &stop, &step) != 0 || step < 0) return false;
            const Index count = PySlice_AdjustIndices(extent, &start, &stop, step);
            keep(AxisSelection::range(start, count, step));
            return true;
        }
        // Booleans and arrays have `__index__` too, but mean something else.
        if (!PyLong_CheckExact(item) &&
            (!PyIndex_Check(item) || PyBool_Check(item) || PySequence_Check(item))) {
            return false;
        }
        Index index = PyNumber_AsSsize_t(item, nullptr);
        if (index < -extent || index >= extent || PyErr_Occurred() != nullptr) return false;
        if (index < 0) index += extent;
        dropped_axes |= 1U << selection.ndim();
        selection.axes.push_back(AxisSelection::range(index, 1));
        return true;
    }
    void keep(AxisSelection axis) {
        shape[result_ndim++] = axis.count();
        selection.axes.push_back(std::move(axis));
    }
    void keep_whole(ExtentsView extents, std::size_t spare_axes) {
        while (selection.ndim() + spare_axes < extents.size()) {
            keep(AxisSelection::range(0, extents[selection.ndim()]));
        }
    }
};

}  // namespace hyperslab::bindings
