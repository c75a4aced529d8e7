#include "format/bp/bp4_runs.hpp"

#include <algorithm>

#include "format/bp/limits.hpp"

namespace hyperslab::bp {
namespace {

std::string_view records_name(const Header& header) {
    return header.version == 3 ? "the BP3 index" : "md.0";
}

bool is_internal(const Header& header, const IndexEntry& entry) {
    return header.from_adios1() && entry.name.starts_with("/__adios__");
}

}  // namespace

Step to_step(std::uint64_t step_number) {
    if (step_number > max_steps) {
        throw UnsupportedError(
            concat("a step has number ", step_number, "; the limit is ", max_steps));
    }
    // ADIOS 1 gives attributes the number 0.
    return step_number == 0 ? 0 : static_cast<Step>(step_number - 1);
}

Indices::Indices(const Header& header, const Metadata& metadata, const IndexOffsets& offsets)
    : header_(header),
      excerpt_(metadata.records, records_name(header), offsets.groups,
               offsets.end - offsets.groups) {
    Cursor cursor(excerpt_.all(), records_name(header), header.order);
    groups_ = read_group_index(cursor.part(offsets.variables - offsets.groups));
    variables_ = cursor.take(offsets.attributes - offsets.variables);
    attributes_ = cursor.take(cursor.remaining());
}

void Indices::for_each_variable(const std::function<void(const IndexEntry&)>& visitor) const {
    Cursor index(variables_, records_name(header_), header_.order);
    index.skip(12);  // A count, and a length that ADIOS 1 understates.
    while (index.remaining() > 0) {
        const IndexEntry entry = read_entry(index, header_);
        if (entry.sets.remaining() > 0 && !is_internal(header_, entry)) visitor(entry);
    }
}

void Indices::for_each_attribute(
    const std::function<void(const IndexEntry&, AttributeSet)>& visitor) const {
    Cursor index(attributes_, records_name(header_), header_.order);
    std::uint32_t count = index.u32();
    index.skip(8);
    // In BP3 the start of the footer follows the last entry.
    while (header_.version == 3 ? count-- > 0 : index.remaining() > 0) {
        IndexEntry entry = read_entry(index, header_);
        while (!is_internal(header_, entry) && entry.sets.remaining() > 0) {
            visitor(entry, read_attribute_set(read_set(entry.sets), entry.type_code));
        }
    }
}

template <class Visitor>
void RunParser::visit_runs(const Header& header, const Metadata& metadata,
                           std::span<const Run> runs, const Visitor& visitor) const {
    for (const Run& run : runs) {
        Excerpt excerpt(metadata.records, records_name(header), run.offset, run.size_bytes);
        Cursor sets(excerpt.all(), records_name(header), header.order);
        BlockDecoder decoder(header, run.type_code, run.column_major);
        while (sets.remaining() > 0) {
            const Cursor items = read_set(sets);
            StoredBlock& block = decoder.decode(items);
            block.expected_blocks = run.size_bytes / (items.remaining() + 5);
            // Where ranks share a subfile, ADIOS2 does not correct the offsets of their strings.
            const WriterMap& writers = writer_maps_[run.writers];
            block.writer = block.type == string_type ? writers.only_writer(block.subfile)
                                                     : writers.writer(block.subfile, block.offset);
            if (!visitor(block)) return;
        }
    }
}

/// Decided by the variable's first block that has a shape or a count other than zeros.
bool RunParser::is_local(const Header& header, const Metadata& metadata,
                         const VariableRuns& variable) const {
    if (variable.zero_shape == ZeroShape::undecided) {
        bool local = false;
        visit_runs(header, metadata, variable.runs, [&](const StoredBlock& block) {
            if (block.kind != Kind::local_array) return false;
            local = std::ranges::max(std::span(block.count).first(block.ndim)) > 0;
            return !local;
        });
        variable.zero_shape = local ? ZeroShape::local : ZeroShape::global;
    }
    return variable.zero_shape == ZeroShape::local;
}

void RunParser::visit(const Header& header, const Metadata& metadata, Id variable, Step step,
                      const BlockVisitor& visitor) const {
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

std::vector<Run>& RunParser::runs_of(Id variable) {
    while (variables_.size() <= variable) variables_.emplace_back();
    variables_[variable].zero_shape = ZeroShape::undecided;
    return variables_[variable].runs;
}

void RunParser::forget_from(Step step, Contents& contents) {
    contents.cut_to(step);
    for (VariableRuns& variable : variables_) {
        std::erase_if(variable.runs, [&](const Run& run) { return run.step >= step; });
    }
}

}  // namespace hyperslab::bp
