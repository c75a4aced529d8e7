// BP4's md.idx, which points to a group, a variable and an attribute index per step in md.0.
#include <algorithm>

#include "format/bp/bp4_runs.hpp"
#include "format/bp/index_records.hpp"

namespace hyperslab::bp {
namespace {

Cursor last_set(Cursor sets) {
    Cursor last = read_set(sets);
    while (sets.remaining() > 0) last = read_set(sets);
    return last;
}

class Bp4Parser final : public RunParser {
   public:
    void scan(const Header& header, const Metadata& metadata, Contents& contents) override {
        Cursor index(metadata.index.bytes(), "md.idx", header.order);
        index.seek(next_.index_position);
        while (const std::optional<Bp4Record> record = read_bp4_record(index)) {
            const auto& [step_number, offsets] = *record;
            if (step_number == 0 || step_number < contents.step_count() || !offsets.in_order() ||
                offsets.groups < next_.records_end) {
                throw CorruptFileError("md.idx is damaged: the record of a step is out of order");
            }
            // A flush within a step gives it several records, which stand or fall together.
            const Step step = to_step(step_number);
            if (step >= contents.step_count()) step_start_ = next_;
            try {
                add_indices(header, metadata, offsets, step, contents);
            } catch (const Error&) {
                forget_from(std::min(step, contents.step_count()), contents);
                next_ = step_start_;
                throw;
            }
            contents.extend_to(step + 1);
            next_ = {index.position(), offsets.end};
        }
        check_index_complete(header, metadata, next_.index_position, next_.records_end);
    }

   private:
    void add_indices(const Header& header, const Metadata& metadata, const IndexOffsets& offsets,
                     Step step, Contents& contents) {
        const Indices indices(header, metadata, offsets);
        const bool serial = indices.groups().size() == 1 && indices.groups().front().rank == 0;
        std::uint64_t last_subfile = 0;
        indices.for_each_variable([&](const IndexEntry& entry) {
            const Id variable = contents.variable_id(entry.name);
            runs_of(variable).push_back({offsets.variables + entry.sets_position,
                                         static_cast<std::uint32_t>(entry.sets.remaining()), step,
                                         static_cast<std::uint32_t>(writer_maps_.size()),
                                         entry.type_code, indices.column_major()});
            contents.add_step(variable, step);
            if (serial) return;
            BlockDecoder decoder(header, entry.type_code, indices.column_major());
            last_subfile = std::max(last_subfile, decoder.decode(last_set(entry.sets)).subfile);
        });
        writer_maps_.emplace_back(indices.groups(), last_subfile + 1);
        indices.for_each_attribute([&](const IndexEntry& entry, AttributeSet set) {
            if (set.value) contents.set_attribute(entry.name, step, std::move(*set.value));
        });
    }

    struct Position {
        std::uint64_t index_position = index_header_bytes;
        /// md.0 opens with a copy of the header.
        std::uint64_t records_end = index_header_bytes;
    };

    Position next_;
    Position step_start_;
};

}  // namespace

std::unique_ptr<Parser> make_bp4_parser() { return std::make_unique<Bp4Parser>(); }

}  // namespace hyperslab::bp
