// What one rank puts in one step.
#pragma once

#include <string>
#include <vector>

#include "format/catalog.hpp"

namespace hyperslab::bp {

/// A bool is stored as uint8, and a half float as the uint16 of its bits. Text and opaque cells
/// become uint8 with one more axis. notes.hpp says how a reader learns of that.
struct ArrayToWrite {
    std::string name;
    DataType type;
    /// Of a local array, only their number counts.
    Extents shape;
    /// Its blocks stand alone, so they are never cut.
    bool local = false;
    /// Empty stores the cells as they are.
    Encoder encoder{};
    /// If not empty, the grid on which compressed writes are cut.
    Extents chunks{};
    /// Some rank must have one, which may be empty.
    BoxList boxes{};
    /// For each box its dense cells, which are borrowed and aligned.
    std::vector<const std::byte*> cells{};
};

/// Of the types that BP has, and not empty.
using NamedValues = std::vector<std::pair<std::string, AttributeValue>>;

struct StepToWrite {
    std::vector<ArrayToWrite> arrays;
    /// Variables that are one number or one string.
    NamedValues values;
    /// Those that are new, or have changed.
    NamedValues attributes;
};

}  // namespace hyperslab::bp
