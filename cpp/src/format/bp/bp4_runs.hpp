// What BP3 and BP4 share: three indices, in which a variable's blocks are runs of sets.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <vector>

#include "format/bp/bp4_entries.hpp"
#include "format/bp/bp4_groups.hpp"
#include "format/bp/parser.hpp"

namespace hyperslab::bp {

/// Consecutive sets of one variable in one step.
struct Run {
    std::uint64_t offset = 0;
    std::uint32_t size_bytes = 0;
    Step step = 0;
    /// A place in `RunParser::writer_maps_`.
    std::uint32_t writers = 0;
    std::uint8_t type_code = 0;
    bool column_major = false;
};

/// From a step's number in the file. Throws UnsupportedError beyond the limit.
Step to_step(std::uint64_t step_number);

/// A group index, and the variable and the attribute index that follow it.
class Indices {
   public:
    Indices(const Header& header, const Metadata& metadata, const IndexOffsets& offsets);

    [[nodiscard]] const std::vector<ProcessGroup>& groups() const { return groups_; }
    [[nodiscard]] bool column_major() const {
        return !groups_.empty() && groups_.front().column_major;
    }
    /// Both leave out the names that ADIOS 1 has for its own timers and time stamps.
    void for_each_variable(const std::function<void(const IndexEntry&)>& visitor) const;
    void for_each_attribute(
        const std::function<void(const IndexEntry&, AttributeSet)>& visitor) const;

   private:
    const Header& header_;
    Excerpt excerpt_;
    std::vector<ProcessGroup> groups_;
    BytesView variables_;
    BytesView attributes_;
};

class RunParser : public Parser {
   public:
    void visit(const Header& header, const Metadata& metadata, Id variable, Step step,
               const BlockVisitor& visitor) const final;

   protected:
    /// For adding to. They must end up in the order of their steps.
    std::vector<Run>& runs_of(Id variable);
    void forget_from(Step step, Contents& contents);

    std::vector<WriterMap> writer_maps_;

   private:
    /// A shape of zeros marks a local array, but is also that of a global array without cells.
    enum class ZeroShape : std::uint8_t { undecided, local, global };

    struct VariableRuns {
        std::vector<Run> runs;
        mutable std::atomic<ZeroShape> zero_shape{ZeroShape::undecided};
    };

    template <class Visitor>
    void visit_runs(const Header& header, const Metadata& metadata, std::span<const Run> runs,
                    const Visitor& visitor) const;
    bool is_local(const Header& header, const Metadata& metadata,
                  const VariableRuns& variable) const;

    std::deque<VariableRuns> variables_;
};

}  // namespace hyperslab::bp
