// BP3 has one group, one variable and one attribute index for all steps.
#include <algorithm>
#include <map>

#include "format/bp/bp4_runs.hpp"
#include "format/bp/limits.hpp"

namespace hyperslab::bp {
namespace {

/// Variables by their group and member id, which is how ADIOS 1's attributes refer to them.
using Members = std::map<std::pair<std::string_view, std::uint32_t>, Id>;

class Bp3Parser final : public RunParser {
   public:
    /// A writer replaces the indices at each step, so every scan starts anew.
    void scan(const Header& header, const Metadata& metadata, Contents& contents) override {
        forget_from(0, contents);
        writer_maps_.clear();
        const IndexOffsets offsets =
            parse_footer(metadata.records.bytes(), metadata.records.end()).offsets;
        const Indices indices(header, metadata, offsets);

        std::map<Step, std::vector<ProcessGroup>> groups_of_steps;
        for (const ProcessGroup& group : indices.groups()) {
            groups_of_steps[to_step(group.step_number)].push_back(group);
        }
        Members members;
        std::uint64_t last_subfile = 0;
        indices.for_each_variable([&](const IndexEntry& entry) {
            const Id variable = contents.variable_id(entry.name);
            members[{entry.group, entry.member_id}] = variable;
            last_subfile =
                std::max(last_subfile, split_into_runs(header, entry, offsets.variables,
                                                       indices.column_major(), variable));
        });

        // Map 0 knows no writer: it serves the steps that the group index leaves out.
        writer_maps_.emplace_back();
        std::map<Step, std::uint32_t> map_of_step;
        Step step_count = 0;
        for (auto& [step, groups] : groups_of_steps) {
            map_of_step[step] = static_cast<std::uint32_t>(writer_maps_.size());
            writer_maps_.emplace_back(std::move(groups), last_subfile + 1);
            step_count = step + 1;
        }
        for (Id variable = 0; variable < contents.variables().size(); ++variable) {
            std::ranges::stable_sort(runs_of(variable), {}, &Run::step);
            for (Run& run : runs_of(variable)) {
                run.writers = map_of_step[run.step];
                contents.add_step(variable, run.step);
                step_count = std::max(step_count, run.step + 1);
            }
        }
        add_attributes(header, metadata, indices, members, contents);
        contents.extend_to(step_count);
    }

   private:
    /// Returns the highest subfile number of the entry's blocks.
    std::uint64_t split_into_runs(const Header& header, const IndexEntry& entry,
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

    void add_attributes(const Header& header, const Metadata& metadata, const Indices& indices,
                        const Members& members, Contents& contents) const {
        // ADIOS 1 repeats each attribute every time the file is opened.
        std::map<std::string, Id> references;
        indices.for_each_attribute([&](const IndexEntry& entry, AttributeSet set) {
            const auto member =
                set.variable ? members.find({entry.group, *set.variable}) : members.end();
            if (member != members.end()) {
                references[entry.name] = member->second;
            } else if (set.value) {
                contents.set_attribute(entry.name, to_step(set.step_number), std::move(*set.value));
            }
        });
        std::uint64_t copied_bytes = 0;
        for (const auto& [name, variable] : references) {
            copied_bytes += copy_values(header, metadata, variable, name, contents);
            if (copied_bytes > max_reference_growth * metadata.records.bytes().size()) {
                throw UnsupportedError("too many attributes stand for variables");
            }
        }
    }

    /// Gives an attribute that stands for a variable that variable's value in each step.
    /// Returns the memory that this takes.
    std::uint64_t copy_values(const Header& header, const Metadata& metadata, Id variable,
                              std::string_view name, Contents& contents) const {
        std::uint64_t copied_bytes = 0;
        for (const Step step : contents.variables()[variable].steps) {
            visit(header, metadata, variable, step, [&](const StoredBlock& block) {
                copied_bytes += sizeof(AttributeValue) + block.value.size();
                if (!block.is_value()) return false;
                AttributeValue value{block.type, false, {}, {}};
                if (block.type == string_type) {
                    value.strings.emplace_back(Cursor(block.value, name).text(block.value.size()));
                } else {
                    value.numbers.assign(block.value.begin(), block.value.end());
                    to_native_order(value.numbers, block.type, header.order);
                }
                contents.set_attribute(name, step, std::move(value));
                return false;
            });
        }
        return copied_bytes;
    }
};

}  // namespace

std::unique_ptr<Parser> make_bp3_parser() { return std::make_unique<Bp3Parser>(); }

}  // namespace hyperslab::bp
