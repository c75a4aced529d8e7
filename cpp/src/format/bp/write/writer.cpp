#include "format/bp/write/writer.hpp"

#include <deque>
#include <utility>

#include "codec/adios_encoders.hpp"
#include "comm/agreement.hpp"
#include "comm/messages.hpp"
#include "format/bp/reader.hpp"
#include "format/bp/write/records.hpp"
#include "format/bp/write/stand_ins.hpp"
#include "geometry/copy.hpp"
#include "write/cutting.hpp"
#include "write/encode.hpp"

namespace hyperslab::bp {
namespace {

/// Of cells that are encoded between two rounds. A rank that shares its subfile holds their bytes.
constexpr std::size_t batch_bytes = std::size_t{64} << 20;

/// A step's arrays, cut into blocks, which are stored batch by batch.
class StepBlocks {
   public:
    std::vector<StoredArray> arrays;

    void add(const ArrayToWrite& array, const VariableForm& form) {
        static const Encoder null_operator = codec::encode_adios_null;
        StoredArray& stored = arrays.emplace_back(StoredArray{
            &array, form.has_operator, form.has_statistics, BoxList(array.shape.size())});
        const Encoder* encoder = !form.has_operator ? nullptr
                                 : array.encoder    ? &array.encoder
                                                    : &null_operator;
        const bool wants_extremes =
            form.has_statistics && array.type.kind != DataType::Kind::complex;
        for (std::size_t i = 0; i < array.boxes.size(); ++i) {
            const BoxView box = array.boxes[i];
            const std::size_t first = stored.boxes.size();
            if (array.local) {
                stored.boxes.push_back(box);
            } else if (encoder != nullptr) {
                cut_compressed(box, array.type.size_bytes, array.chunks, stored.boxes);
            } else {
                cut_plain(box, array.type.size_bytes, stored.boxes);
            }
            for (std::size_t part = first; part < stored.boxes.size(); ++part) {
                BlockToEncode& block = blocks_.emplace_back(
                    part_of(box, array.cells[i], stored.boxes[part], array.type));
                block.encoder = encoder;
                block.wants_extremes = wants_extremes;
                owners_.push_back(arrays.size() - 1);
            }
        }
    }

    [[nodiscard]] bool done() const { return next_ == blocks_.size(); }

    void store_batch(Subfile& subfile, int threads) {
        const std::size_t first = next_;
        for (std::size_t size_bytes = 0; !done() && size_bytes < batch_bytes; ++next_) {
            size_bytes += cell_count(blocks_[next_].count) * blocks_[next_].type.size_bytes;
        }
        encode_blocks(std::span(blocks_).subspan(first, next_ - first), threads,
                      [&](std::size_t i, const EncodedBlock& encoded) {
                          StoredArray& stored = arrays[owners_[first + i]];
                          stored.locations.push_back(subfile.append(encoded.stored));
                          stored.stored_bytes.push_back(encoded.stored.size());
                          if (blocks_[first + i].wants_extremes) add_extremes(stored, encoded);
                      });
    }

   private:
    BlockToEncode part_of(BoxView box, const std::byte* cells, BoxView part, const DataType& type) {
        const std::size_t ndim = box.ndim();
        Extents& numbers = numbers_.emplace_back(2 * ndim);
        bool dense = true;
        auto stride = static_cast<Index>(type.size_bytes);
        for (auto [axis, run] = std::pair(ndim, stride); axis-- > 0;) {
            numbers[axis] = part.count(axis);
            numbers[ndim + axis] = stride;
            dense &= run == stride || part.count(axis) == 1;
            cells += (part.lo(axis) - box.lo(axis)) * stride;
            run *= part.count(axis);
            stride *= box.count(axis);
        }
        const ExtentsView all(numbers);
        return {type, cells, all.first(ndim), dense ? ExtentsView() : all.last(ndim)};
    }

    static void add_extremes(StoredArray& stored, const EncodedBlock& encoded) {
        const DataType& type = stored.array->type;
        const MutableBytesView out = grow(stored.extremes, 2 * stored_type(type).size_bytes);
        if (is_folded(type)) {
            out[1] = std::byte{UINT8_MAX};  // Bounds, since those of such bytes help nobody.
        } else {
            std::copy_n(encoded.extremes.begin(), out.size(), out.data());
        }
    }

    std::vector<BlockToEncode> blocks_;
    std::vector<std::size_t> owners_;
    /// The counts and strides that the blocks refer to.
    std::deque<Extents> numbers_;
    std::size_t next_ = 0;
};

void put_stored_forms(Bytes& message, const Folder& folder) {
    const auto reader = folder.reader();
    if (!reader) return;
    reader->visit_first_blocks([&](const std::string& name, const StoredBlock& block) {
        put_text(message, name);
        put(message, VariableForm{block.kind, block.type, block.is_value() ? 0 : block.ndim,
                                  block.filter != nullptr, block.has_statistics});
    });
}

}  // namespace

StepWriter::StepWriter(const Communicator& comm, Folder folder, StepWriterOptions options)
    : folder_(std::move(folder)), options_(options) {
    const auto ranks = static_cast<std::size_t>(comm.size());
    const std::size_t subfiles =
        options.subfiles > 0 ? std::min<std::size_t>(options.subfiles, ranks) : ranks;
    Bytes bytes;
    fail_together(comm, [&] {
        if (comm.rank() != 0) return;
        const std::vector<std::uint64_t> numbers = folder_.usable_subfiles(subfiles);
        // Neighbours share one, since they are likely to share a node.
        for (std::size_t rank = 0; rank < ranks; ++rank)
            put(bytes, numbers[rank * subfiles / ranks]);
        put_stored_forms(bytes, folder_);
    });
    broadcast(comm, bytes, 0);
    Cursor message = open_message(bytes);
    while (subfile_numbers_.size() < ranks) subfile_numbers_.push_back(message.u64());
    while (message.remaining() > 0) {
        std::string name = take_text(message);
        forms_.emplace(std::move(name), message.read<VariableForm>());
    }
}

void StepWriter::open_files(const Communicator& comm) {
    const std::uint64_t number = subfile_numbers_[comm.rank()];
    const auto sharers = std::ranges::equal_range(subfile_numbers_, number);
    const auto first = static_cast<int>(sharers.begin() - subfile_numbers_.begin());
    leads_subfile_ = comm.rank() == first;
    std::uint64_t size_bytes = 0;
    fail_together(comm, [&] {
        subfile_ = std::make_unique<Subfile>(folder_.subfile(number), first,
                                             first + static_cast<int>(sharers.size()));
        if (leads_subfile_) size_bytes = subfile_->file().size_bytes();
        if (comm.rank() == 0) {
            metadata_ = std::make_unique<MetadataWriter>(folder_, subfile_numbers_, options_.sync);
        }
    });
    data_end_ = all_gather(comm, size_bytes)[first];
}

RankStep StepWriter::store_cells(const Communicator& comm, const StepToWrite& step,
                                 const std::function<void()>& after_batch) {
    StepToWrite added = stand_ins(comm, step, [&](const std::string& name) {
        return listed_.contains(name) || forms_.contains(name);
    });
    StepBlocks blocks;
    const auto cut = [&] {
        for (const auto* arrays : {&step.arrays, &std::as_const(added).arrays}) {
            for (const ArrayToWrite& array : *arrays) {
                const auto stored = forms_.find(array.name);
                const VariableForm fresh{.type = array.type, .has_operator = bool(array.encoder)};
                blocks.add(array, stored != forms_.end() ? stored->second : fresh);
            }
        }
        added.values.insert(added.values.begin(), step.values.begin(), step.values.end());
        if (comm.size() == 1) return;
        for (const StoredArray& stored : blocks.arrays) listed_.insert(stored.array->name);
        for (const auto& value : step.values) listed_.insert(value.first);
    };
    // Ranks that share a subfile learn their places in it round by round.
    const bool any_share = std::ranges::adjacent_find(subfile_numbers_) != subfile_numbers_.end();
    for (bool first = true, all_done = false; !all_done; first = false) {
        all_done = true_everywhere(comm, [&] {
            if (first) cut();
            do {
                blocks.store_batch(*subfile_, options_.threads);
                if (after_batch) after_batch();
            } while (!any_share && !blocks.done());
            return blocks.done();
        });
        const std::vector<std::uint64_t> waiting = all_gather(comm, subfile_->waiting_bytes());
        fail_together(comm, [&] {
            subfile_->end_round(comm.rank(), waiting);
            if (all_done && options_.sync) subfile_->file().sync();
        });
    }

    RankStep stored;
    const auto take = [&](EncodedRecord record) {
        if (!sent_descriptors_.contains(record.descriptor.id)) {
            stored.descriptors.push_back(std::move(record.descriptor));
        }
        return std::move(record.bytes);
    };
    fail_together(comm, [&] {
        stored.variables =
            take(variable_record(blocks.arrays, added.values, subfile_->step_bytes()));
        if (!step.attributes.empty()) stored.attributes = take(attribute_record(step.attributes));
        stored.segments = subfile_->segments();
    });
    return stored;
}

void StepWriter::write(const Communicator& comm, const StepToWrite& step,
                       const std::function<void()>& after_batch) {
    if (!data_end_) open_files(comm);
    const std::uint64_t begin = data_end_.value_or(0);
    subfile_->begin_step(begin);
    RankStep own;
    // If a message fails while rank 0 is at work, the others cannot know what became of the step.
    bool may_be_finished = false;
    const auto undo = [&] {
        try {
            if (leads_subfile_) subfile_->file().cut_to(begin);
        } catch (const SystemError&) {  // NOLINT(bugprone-empty-catch): the next try writes over it
        }
    };
    try {
        own = store_cells(comm, step, after_batch);
        const std::vector<Bytes> messages = gather(comm, own.to_message());
        may_be_finished = comm.rank() != 0;
        fail_together(comm, [&] {
            if (comm.rank() != 0) return;
            std::vector<RankStep> ranks;
            ranks.reserve(messages.size());
            for (const Bytes& message : messages) ranks.push_back(RankStep::from_message(message));
            metadata_->add_step(ranks);
            may_be_finished = true;
        });
    } catch (const PeerFailure&) {
        undo();
        throw;
    } catch (const std::exception&) {
        if (!may_be_finished) undo();
        throw;
    }
    data_end_ = subfile_->end();
    for (ffs::DescriptorEntry& sent : own.descriptors) sent_descriptors_.insert(std::move(sent.id));
}

void StepWriter::close() {
    metadata_.reset();
    if (const auto subfile = std::move(subfile_)) subfile->file().close();
    data_end_.reset();
}

}  // namespace hyperslab::bp
