// BP4 has a group, a variable and an attribute index per step; BP3 has one of each for all steps.
#include <algorithm>
#include <atomic>
#include <deque>
#include <map>

#include "format/bp/bp4_entries.hpp"
#include "format/bp/bp4_groups.hpp"
#include "format/bp/limits.hpp"
#include "format/bp/parser.hpp"

namespace hyperslab::bp {
namespace {

constexpr std::size_t index_record_bytes = 64;
/// A count and a length precede the entries of the variable and of the attribute index.
constexpr std::size_t entries_offset = 12;

/// Consecutive sets of one variable in one step.
struct Run {
    std::uint64_t offset = 0;
    std::uint32_t size_bytes = 0;
    Step step = 0;
    /// A place in `Bp4Parser::writer_maps_`.
    std::uint32_t writers = 0;
    std::uint8_t type_code = 0;
    bool column_major = false;
};

/// A shape of zeros marks a local array, but is also that of a global array without cells.
enum class ZeroShape : std::uint8_t { undecided, local, global };

struct VariableRuns {
    /// By rising step.
    std::vector<Run> runs;
    mutable std::atomic<ZeroShape> zero_shape{ZeroShape::undecided};
};

std::string_view records_name(const Header& header) {
    return header.version == 3 ? "the BP3 index" : "md.0";
}

Step to_step(std::uint64_t step_number) {
    if (step_number > max_steps) {
        throw UnsupportedError(
            concat("a step has number ", step_number, "; the limit is ", max_steps));
    }
    // ADIOS 1 gives attributes the number 0.
    return step_number == 0 ? 0 : static_cast<Step>(step_number - 1);
}

/// ADIOS 1 keeps its timers and time stamps under these names.
bool is_internal(const Header& header, std::string_view name) {
    return header.from_adios1() && name.starts_with("/__adios__");
}

/// The three indices, as cursors over the entries of the last two.
class Indices {
   public:
    Indices(const Header& header, const Metadata& metadata, const IndexOffsets& offsets)
        : excerpt_(metadata.records, records_name(header), offsets.groups,
                   offsets.end - offsets.groups),
          rest_(excerpt_.all(), records_name(header), header.order),
          groups(read_group_index(rest_.part(offsets.variables - offsets.groups))),
          variables(rest_.part(offsets.attributes - offsets.variables)),
          attributes(rest_.part(rest_.remaining())),
          column_major(!groups.empty() && groups.front().column_major) {
        variables.skip(entries_offset);
    }

   private:
    Excerpt excerpt_;
    Cursor rest_;

   public:
    std::vector<ProcessGroup> groups;
    Cursor variables;
    Cursor attributes;
    bool column_major;
};

class Bp4Parser final : public Parser {
   public:
    void scan(const Header& header, const Metadata& metadata, Catalog& catalog) override {
        for (VariableRuns& variable : variables_) variable.zero_shape = ZeroShape::undecided;
        if (header.version == 3) {
            scan_bp3(header, metadata, catalog);
        } else {
            scan_bp4(header, metadata, catalog);
        }
    }

    void visit(const Header& header, const Metadata& metadata, Id variable, Step step,
               const BlockVisitor& visitor) const override {
        const VariableRuns& known = variables_[variable];
        const auto first = std::ranges::lower_bound(known.runs, step, {}, &Run::step);
        const auto end = std::ranges::upper_bound(known.runs, step, {}, &Run::step);
        visit_runs(header, metadata, std::span(first, end), [&](StoredBlock& block) {
            if (block.kind == Kind::local_array && !is_local(header, metadata, known)) {
                block.kind = Kind::global_array;
            }
            return visitor(block);
        });
    }

   private:
    template <class Visitor>
    void visit_runs(const Header& header, const Metadata& metadata, std::span<const Run> runs,
                    const Visitor& visitor) const {
        for (const Run& run : runs) {
            Excerpt excerpt(metadata.records, records_name(header), run.offset, run.size_bytes);
            Cursor sets(excerpt.all(), records_name(header), header.order);
            BlockDecoder decoder(header, run.type_code, run.column_major);
            while (sets.remaining() > 0) {
                const Cursor items = read_set(sets);
                StoredBlock& block = decoder.decode(items);
                block.expected_blocks = run.size_bytes / (items.remaining() + 5);
                block.writer = writer_maps_[run.writers].writer(block.subfile, block.offset);
                if (!visitor(block)) return;
            }
        }
    }

    /// Decided by the variable's first block that has a shape or a count other than zeros.
    bool is_local(const Header& header, const Metadata& metadata,
                  const VariableRuns& variable) const {
        if (variable.zero_shape == ZeroShape::undecided) {
            bool local = false;
            visit_runs(header, metadata, variable.runs, [&](const StoredBlock& block) {
                if (block.kind != Kind::local_array) return false;
                local = std::ranges::max(std::span(block.count).first(block.rank)) > 0;
                return !local;
            });
            variable.zero_shape = local ? ZeroShape::local : ZeroShape::global;
        }
        return variable.zero_shape == ZeroShape::local;
    }

    std::vector<Run>& runs_of(Id variable) {
        while (variables_.size() <= variable) variables_.emplace_back();
        return variables_[variable].runs;
    }

    void forget_from(Step step, Catalog& catalog) {
        catalog.cut_to(step);
        for (VariableRuns& variable : variables_) {
            std::erase_if(variable.runs, [&](const Run& run) { return run.step >= step; });
        }
    }

    void scan_bp4(const Header& header, const Metadata& metadata, Catalog& catalog) {
        Cursor index(metadata.index.bytes(), "md.idx", header.order);
        index.seek(next_.index_position);
        while (index.remaining() >= index_record_bytes) {
            Cursor record = index.part(index_record_bytes);
            const std::uint64_t step_number = record.u64();
            record.skip(8);
            const IndexOffsets offsets{record.u64(), record.u64(), record.u64(), record.u64()};
            if (step_number == 0 || step_number < catalog.step_count() || !offsets.in_order() ||
                offsets.groups < next_.records_end) {
                throw CorruptFileError("md.idx is damaged: the record of a step is out of order");
            }
            // A flush within a step gives it several records, which stand or fall together.
            const Step step = to_step(step_number);
            if (step >= catalog.step_count()) step_start_ = next_;
            try {
                add_bp4_indices(header, metadata, offsets, step, catalog);
            } catch (const Error&) {
                forget_from(std::min(step, catalog.step_count()), catalog);
                next_ = step_start_;
                throw;
            }
            catalog.extend_to(step + 1);
            next_ = {index.position(), offsets.end};
        }
        check_index_complete(header, metadata, next_.index_position, next_.records_end);
    }

    void add_bp4_indices(const Header& header, const Metadata& metadata,
                         const IndexOffsets& offsets, Step step, Catalog& catalog) {
        Indices indices(header, metadata, offsets);
        std::uint64_t last_subfile = 0;
        while (indices.variables.remaining() > 0) {
            Entry entry = read_entry(indices.variables, header);
            if (entry.sets.remaining() == 0) continue;
            const Id variable = catalog.variable_id(entry.name);
            runs_of(variable).push_back({offsets.variables + entry.sets_position,
                                         static_cast<std::uint32_t>(entry.sets.remaining()), step,
                                         static_cast<std::uint32_t>(writer_maps_.size()),
                                         entry.type_code, indices.column_major});
            catalog.add_step(variable, step);
            if (indices.groups.size() == 1 && indices.groups.front().rank == 0) continue;
            Cursor last = read_set(entry.sets);
            while (entry.sets.remaining() > 0) last = read_set(entry.sets);
            BlockDecoder decoder(header, entry.type_code, indices.column_major);
            last_subfile = std::max(last_subfile, decoder.decode(last).subfile);
        }
        writer_maps_.emplace_back(std::move(indices.groups), last_subfile + 1);
        for_each_attribute(header, indices.attributes, [&](const Entry& entry, AttributeSet set) {
            if (set.value) catalog.set_attribute(entry.name, step, std::move(*set.value));
        });
    }

    template <class Visitor>
    static void for_each_attribute(const Header& header, Cursor index, const Visitor& visitor) {
        const std::uint32_t count = index.u32();
        index.skip(8);
        // In BP3 the start of the footer follows the last entry.
        for (std::uint32_t seen = 0; header.version == 3 ? seen < count : index.remaining() > 0;
             ++seen) {
            Entry entry = read_entry(index, header);
            while (!is_internal(header, entry.name) && entry.sets.remaining() > 0) {
                visitor(entry, read_attribute_set(read_set(entry.sets), entry.type_code));
            }
        }
    }

    void scan_bp3(const Header& header, const Metadata& metadata, Catalog& catalog) {
        forget_from(0, catalog);
        writer_maps_.clear();
        const IndexOffsets offsets =
            parse_footer(metadata.records.bytes(), metadata.records.end()).offsets;
        Indices indices(header, metadata, offsets);

        std::map<Step, std::vector<ProcessGroup>> groups_of_steps;
        for (const ProcessGroup& group : indices.groups) {
            groups_of_steps[to_step(group.step_number)].push_back(group);
        }
        std::map<std::pair<std::string_view, std::uint32_t>, Id> members;
        std::uint64_t last_subfile = 0;
        while (indices.variables.remaining() > 0) {
            const Entry entry = read_entry(indices.variables, header);
            if (is_internal(header, entry.name)) continue;
            const Id variable = catalog.variable_id(entry.name);
            members[{entry.group, entry.member_id}] = variable;
            last_subfile = std::max(last_subfile, split_into_runs(header, entry, offsets.variables,
                                                                  indices.column_major, variable));
        }

        // Map 0 knows no writer: it serves the steps that the group index leaves out.
        writer_maps_.emplace_back();
        std::map<Step, std::uint32_t> map_of_step;
        Step step_count = 0;
        for (auto& [step, groups] : groups_of_steps) {
            map_of_step[step] = static_cast<std::uint32_t>(writer_maps_.size());
            writer_maps_.emplace_back(std::move(groups), last_subfile + 1);
            step_count = step + 1;
        }
        for (Id variable = 0; variable < variables_.size(); ++variable) {
            std::ranges::stable_sort(runs_of(variable), {}, &Run::step);
            for (Run& run : runs_of(variable)) {
                run.writers = map_of_step[run.step];
                catalog.add_step(variable, run.step);
                step_count = std::max(step_count, run.step + 1);
            }
        }
        for_each_attribute(header, indices.attributes, [&](const Entry& entry, AttributeSet set) {
            const auto member =
                set.variable ? members.find({entry.group, *set.variable}) : members.end();
            if (member != members.end()) {
                copy_values(header, metadata, member->second, entry.name, catalog);
            } else if (set.value) {
                catalog.set_attribute(entry.name, to_step(set.step_number), std::move(*set.value));
            }
        });
        catalog.extend_to(step_count);
    }

    /// Returns the highest subfile number of the entry's blocks.
    std::uint64_t split_into_runs(const Header& header, const Entry& entry,
                                  std::uint64_t index_offset, bool column_major, Id variable) {
        std::vector<Run>& runs = runs_of(variable);
        BlockDecoder decoder(header, entry.type_code, column_major);
        std::uint64_t last_subfile = 0;
        for (Cursor sets = entry.sets; sets.remaining() > 0;) {
            const std::size_t start = sets.position();
            last_subfile = std::max(last_subfile, decoder.decode(read_set(sets)).subfile);
            const Step step = to_step(decoder.step_number());
            if (start == 0 || runs.back().step != step) {
                runs.push_back({index_offset + entry.sets_position + start, 0, step, 0,
                                entry.type_code, column_major});
            }
            runs.back().size_bytes += static_cast<std::uint32_t>(sets.position() - start);
        }
        return last_subfile;
    }

    /// Gives an attribute that stands for a variable that variable's value in each step.
    void copy_values(const Header& header, const Metadata& metadata, Id variable,
                     std::string_view name, Catalog& catalog) const {
        for (const Step step : catalog.variables()[variable].steps) {
            visit(header, metadata, variable, step, [&](const StoredBlock& block) {
                if (!block.is_value()) return false;
                AttributeValue value{block.type, false, {}, {}};
                if (block.type == string_type) {
                    value.strings.emplace_back(Cursor(block.value, name).text(block.value.size()));
                } else {
                    value.numbers.assign(block.value.begin(), block.value.end());
                    to_native_order(value.numbers, block.type, header.order);
                }
                catalog.set_attribute(name, step, std::move(value));
                return false;
            });
        }
    }

    struct Position {
        std::uint64_t index_position = index_header_bytes;
        /// md.0 opens with a copy of the header.
        std::uint64_t records_end = index_header_bytes;
    };

    std::deque<VariableRuns> variables_;
    std::vector<WriterMap> writer_maps_;
    Position next_;
    Position step_start_;
};

}  // namespace

std::unique_ptr<Parser> make_bp4_parser() { return std::make_unique<Bp4Parser>(); }

}  // namespace hyperslab::bp
