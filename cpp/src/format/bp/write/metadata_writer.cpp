#include "format/bp/write/metadata_writer.hpp"

#include "comm/messages.hpp"
#include "format/bp/index_records.hpp"
#include "system/printer.hpp"

namespace hyperslab::bp {
namespace {

void append(Bytes& out, BytesView bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

void put_index_record(Bytes& out, std::uint8_t kind, std::span<const std::uint64_t> numbers) {
    put(out, kind);
    put_bytes(out, std::as_bytes(numbers));
}

void put_index_header(Bytes& out) {
    Printer header(grow(out, index_header_bytes));
    Printer(header.skip(32)).text("ADIOS-BP v5 from hyperslab");
    header.skip(4);  // no release of ADIOS2
    header.u8(std::endian::native == std::endian::big ? 1 : 0);
    header.u8(5);
    header.u8(2);
    header.u8(1);    // a writer is active
    header.u8('n');  // row-major
}

Bytes section_of(std::span<const RankStep> ranks) {
    Bytes section(8);
    for (const auto record : {&RankStep::variables, &RankStep::attributes}) {
        for (const RankStep& rank : ranks) put(section, std::uint64_t{(rank.*record).size()});
    }
    for (const auto record : {&RankStep::variables, &RankStep::attributes}) {
        for (const RankStep& rank : ranks) append(section, rank.*record);
    }
    Printer(section).u64(section.size() - 8);
    return section;
}

}  // namespace

Bytes RankStep::to_message() const {
    Bytes message;
    put_bytes(message, variables);
    put_bytes(message, attributes);
    put_bytes(message, std::as_bytes(std::span(segments)));
    for (const auto& [id, bytes] : descriptors) {
        put_text(message, id);
        put_bytes(message, bytes);
    }
    return message;
}

RankStep RankStep::from_message(BytesView bytes) {
    Cursor message = open_message(bytes);
    RankStep step{{}, take_bytes(message), take_bytes(message), {}};
    for (Cursor numbers = message.part(message.u64()); numbers.remaining() > 0;) {
        step.segments.push_back(numbers.u64());
    }
    while (message.remaining() > 0) {
        step.descriptors.push_back({take_text(message), take_bytes(message)});
    }
    return step;
}

MetadataWriter::MetadataWriter(Folder folder, std::vector<std::uint64_t> subfiles, bool sync)
    : folder_(std::move(folder)),
      subfiles_(std::move(subfiles)),
      sync_(sync),
      index_(folder_.file("md.idx")),
      records_(folder_.file("md.0")),
      descriptors_(folder_.file("mmd.0")),
      index_end_(index_.size_bytes()),
      records_end_(records_.size_bytes()),
      descriptors_end_(descriptors_.size_bytes()) {
    for (std::string& id : ffs::list_entries(folder_.read("mmd.0")).ids) {
        descriptor_ids_.insert(std::move(id));
    }
}

Bytes MetadataWriter::index_records(std::span<const RankStep> ranks,
                                    std::uint64_t section_bytes) const {
    Bytes out;
    if (index_end_ == 0) put_index_header(out);
    if (!has_written_) {
        const std::uint64_t subfile_count = std::ranges::max(subfiles_) + 1;
        std::vector<std::uint64_t> map{subfiles_.size(), subfile_count, subfile_count};
        map.insert(map.end(), subfiles_.begin(), subfiles_.end());
        put_index_record(out, writer_map_kind, map);
    }
    std::vector<std::uint64_t> step{records_end_, section_bytes, ranks[0].segments.size() / 2 - 1};
    for (const RankStep& rank : ranks) {
        step.insert(step.end(), rank.segments.begin(), rank.segments.end() - 1);
    }
    put_index_record(out, step_kind, step);
    return out;
}

void MetadataWriter::add_step(std::span<const RankStep> ranks) {
    std::unordered_set<std::string> new_ids;
    Bytes descriptors;
    for (const RankStep& rank : ranks) {
        for (const auto& [id, bytes] : rank.descriptors) {
            if (!descriptor_ids_.contains(id) && new_ids.insert(id).second)
                append(descriptors, bytes);
        }
    }
    const Bytes section = section_of(ranks);
    const Bytes index = index_records(ranks, section.size());
    if (!has_written_) {
        // A closed dataset whose files disagree counts as damaged.
        folder_.set_active(true);
        if (sync_) folder_.sync();
    }
    try {
        descriptors_.write(descriptors_end_, descriptors);
        records_.write(records_end_, section);
        if (sync_ && !descriptors.empty()) descriptors_.sync();
        if (sync_) records_.sync();
        index_.write(index_end_, index);
        if (sync_) index_.sync();
    } catch (const SystemError&) {
        index_.cut_to(index_end_);
        records_.cut_to(records_end_);
        descriptors_.cut_to(descriptors_end_);
        throw;
    }
    index_end_ += index.size();
    records_end_ += section.size();
    descriptors_end_ += descriptors.size();
    descriptor_ids_.merge(new_ids);
    has_written_ = true;
}

}  // namespace hyperslab::bp
