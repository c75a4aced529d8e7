#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/error.hpp"

namespace hyperslab {

/// A box whose every cell lies in exactly these blocks, in rising order.
struct Overlap {
    Box box;
    std::vector<std::size_t> blocks;
};

/// Which cells of a selection were written how often, from metadata alone.
class Coverage {
   public:
    struct State;
    explicit Coverage(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    /// No selected cell is missing.
    [[nodiscard]] bool complete() const { return missing_cells() == 0; }
    [[nodiscard]] Index selected_cells() const;
    [[nodiscard]] Index missing_cells() const;
    /// Selected cells that lie in two or more blocks.
    [[nodiscard]] Index overlap_cells() const;
    /// Cells beyond the array's shape in the blocks that the selection touches.
    [[nodiscard]] Index outside_cells() const;
    /// False if the format cannot record every hole.
    [[nodiscard]] bool exact() const;
    /// Disjoint, merged boxes of unwritten cells, in the array's coordinates. Computed per call.
    [[nodiscard]] std::vector<Box> gaps() const;
    /// Disjoint, merged boxes of cells written more than once. Computed per call.
    [[nodiscard]] std::vector<Overlap> overlaps() const;
    /// A few lines for a person: the counts, the first boxes, and the writers beside them.
    [[nodiscard]] std::string report() const;

    [[nodiscard]] const State& state() const { return *state_; }

   private:
    std::shared_ptr<const State> state_;
};

/// A read selected cells that nobody wrote, or in which blocks disagree.
class CoverageError : public Error {
   public:
    CoverageError(const std::string& message, Coverage coverage)
        : Error(message), coverage_(std::move(coverage)) {}
    [[nodiscard]] const Coverage& coverage() const { return coverage_; }

   private:
    Coverage coverage_;
};

}  // namespace hyperslab
