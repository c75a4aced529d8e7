// BP5's md.idx, and the sections of md.0 that it points to.
#include <algorithm>
#include <map>

#include "format/bp/bp5_attributes.hpp"
#include "format/bp/bp5_variables.hpp"
#include "format/bp/index_records.hpp"
#include "format/bp/limits.hpp"
#include "format/bp/parser.hpp"

namespace hyperslab::bp {
namespace {

using Bits = std::vector<std::uint32_t>;

/// One writer's variable record in one step.
struct WriterRecord {
    std::uint64_t offset = 0;
    std::uint64_t size_bytes = 0;
    std::uint64_t subfile = 0;
    /// Null if there is no record.
    const VariableLayout* layout = nullptr;
    /// Shared with the record before it where they are equal, as most are.
    std::shared_ptr<const Bits> bits;
};

struct StoredStep {
    std::vector<WriterRecord> writers;
    /// As in `Bp5Step`.
    std::vector<std::uint64_t> segments;
};

class Bp5Parser final : public Parser {
   public:
    void scan(const Header& header, const Metadata& metadata, Contents& contents) override {
        descriptors_.scan(metadata.descriptors.bytes(), header.order);
        Cursor index(metadata.index.bytes(), "md.idx", header.order);
        index.seek(index_position_);
        for (std::optional<Bp5Step> step; read_bp5_record(index, writer_map_, step);) {
            if (step) add_step(std::move(*step), header, metadata, contents);
            index_position_ = index.position();
        }
        check_index_complete(header, metadata, index_position_, records_end_);
    }

    void visit(const Header& header, const Metadata& metadata, Id variable, Step step,
               const BlockVisitor& visitor) const override {
        const std::span<const StoredStep> shown =
            header.flattened ? std::span(steps_) : std::span(steps_).subspan(step, 1);
        for (const StoredStep& stored : shown) {
            if (!visit_step(stored, header, metadata, variable, visitor)) return;
        }
    }

   private:
    void add_step(Bp5Step record, const Header& header, const Metadata& metadata,
                  Contents& contents) {
        const std::uint64_t offset = record.offset;
        const std::uint64_t size_bytes = record.size_bytes;
        const std::size_t writers = writer_map_.subfiles.size();
        if (offset < records_end_) {
            throw CorruptFileError("md.idx is damaged: the record of a step is malformed");
        }
        if (steps_.size() == max_steps) {
            throw UnsupportedError(concat("there are more than ", max_steps, " steps"));
        }
        StoredStep stored;
        stored.segments = std::move(record.segments);

        Excerpt section(metadata.records, "md.0", offset, size_bytes);
        std::uint64_t position = 8 + 16 * writers;
        Cursor sizes(section.bytes(8, position - 8), "md.0", header.order);
        const auto next_record = [&] {
            const std::uint64_t size = sizes.u64();
            if (size > size_bytes - position) {
                throw CorruptFileError("md.0 is damaged: a record reaches past its step");
            }
            return std::pair{std::exchange(position, position + size), size};
        };

        const Step step = header.flattened ? 0 : static_cast<Step>(steps_.size());
        stored.writers.resize(writers);
        for (std::size_t writer = 0; writer < writers; ++writer) {
            const auto [at, size] = next_record();
            if (size == 0) continue;
            const ffs::Descriptor& descriptor = descriptors_.of_record(section, at);
            VariableLayout& layout = layouts_.try_emplace(&descriptor, descriptor).first->second;
            Bits bits = layout.written_bits(ffs::Record(descriptor, section, at, size));
            if (!last_bits_ || *last_bits_ != bits) {
                last_bits_ = std::make_shared<const Bits>(std::move(bits));
            }
            stored.writers[writer] = {offset + at, size, writer_map_.subfiles[writer], &layout,
                                      last_bits_};
            if (writer > 0 && stored.writers[writer - 1].layout == &layout &&
                stored.writers[writer - 1].bits == last_bits_) {
                continue;
            }
            for (const std::uint32_t bit : *last_bits_) {
                contents.add_step(layout.variable(bit, header, descriptors_, contents), step);
            }
        }
        BytesView previous;
        for (std::size_t writer = 0; writer < writers; ++writer) {
            const auto [at, size] = next_record();
            const BytesView bytes = section.bytes(at, size);
            // Often every rank records the same attributes.
            if (size == 0 || std::ranges::equal(bytes, std::exchange(previous, bytes))) continue;
            const ffs::Descriptor& descriptor = descriptors_.of_record(section, at);
            read_bp5_attributes(descriptor, ffs::Record(descriptor, section, at, size), step,
                                contents);
        }
        steps_.push_back(std::move(stored));
        records_end_ = offset + size_bytes;
        contents.extend_to(step + 1);
    }

    static bool visit_step(const StoredStep& stored, const Header& header, const Metadata& metadata,
                           Id variable, const BlockVisitor& visitor) {
        const std::size_t writers = stored.writers.size();
        const std::size_t per_writer = stored.segments.size() / writers;
        bool first = true;
        for (std::size_t writer = 0; writer < writers; ++writer) {
            const WriterRecord& place = stored.writers[writer];
            const Slot* slot = place.layout ? place.layout->slot(variable, *place.bits) : nullptr;
            if (slot == nullptr) continue;
            StoredBlock block;
            block.column_major = header.column_major;
            block.sets_shape = first;
            block.shape_final = !header.flattened;
            block.expected_blocks = writers - writer;
            block.subfile = place.subfile;
            block.writer = static_cast<std::int32_t>(writer);
            Excerpt excerpt(metadata.records, "md.0", place.offset, place.size_bytes);
            const ffs::Record record(place.layout->descriptor(), excerpt, 0, place.size_bytes);
            const auto segments =
                std::span(stored.segments).subspan(writer * per_writer, per_writer);
            if (!visit_slot(record, *slot, segments, block, visitor)) return false;
            // A writer may list an array without having a block of it.
            first = block.sets_shape && !block.is_value();
        }
        return true;
    }

    ffs::Descriptors descriptors_;
    std::map<const ffs::Descriptor*, VariableLayout> layouts_;
    std::vector<StoredStep> steps_;
    /// The latest.
    Bp5WriterMap writer_map_;
    std::shared_ptr<const Bits> last_bits_;
    std::uint64_t index_position_ = index_header_bytes;
    std::uint64_t records_end_ = 0;
};

}  // namespace

std::unique_ptr<Parser> make_bp5_parser() { return std::make_unique<Bp5Parser>(); }

}  // namespace hyperslab::bp
