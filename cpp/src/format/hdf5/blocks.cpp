#include "format/hdf5/blocks.hpp"

#include <algorithm>
#include <map>

#include "hyperslab/error.hpp"

namespace hyperslab::hdf5 {
namespace {

/// External storage: segments of several files, read as one.
class JoinedSource final : public Source {
   public:
    explicit JoinedSource(std::vector<Segment> segments) : segments_(std::move(segments)) {}

    void read(std::uint64_t offset, MutableBytesView out) const override {
        for_each_part(offset, out.size(), [&out](const Segment& part) {
            part.file->read(part.offset, out.first(part.size_bytes));
            out = out.subspan(part.size_bytes);
        });
    }
    void require(std::uint64_t offset, std::uint64_t size_bytes) const override {
        for_each_part(offset, size_bytes, [](const Segment& part) {
            part.file->require(part.offset, part.size_bytes);
        });
    }
    [[nodiscard]] std::uint64_t size_bytes() const override {
        std::uint64_t total = 0;
        for (const Segment& segment : segments_) total += segment.size_bytes;
        return total;
    }
    [[nodiscard]] const std::string& path() const override { return segments_[0].file->path(); }
    [[nodiscard]] RequestLimits limits() const override {
        RequestLimits limits = segments_[0].file->limits();
        // What lies between two selected cells may belong to a file that is missing.
        if (segments_.size() > 1) limits.skip_bytes = 0;
        return limits;
    }

   private:
    template <class Visit>
    void for_each_part(std::uint64_t offset, std::uint64_t size_bytes, const Visit& visit) const {
        for (const Segment& segment : segments_) {
            const std::uint64_t skipped = std::min(offset, segment.size_bytes);
            const std::uint64_t length = std::min(size_bytes, segment.size_bytes - skipped);
            if (length > 0) visit(Segment{segment.file, segment.offset + skipped, length});
            offset -= skipped;
            size_bytes -= length;
        }
        if (size_bytes > 0) throw CorruptFileError("its external storage is too short");
    }

    std::vector<Segment> segments_;
};

template <class Failure>
class LostSource final : public Source {
   public:
    explicit LostSource(std::string message) : message_(std::move(message)) {}

    void read(std::uint64_t offset, MutableBytesView out) const override {
        require(offset, out.size());
    }
    void require(std::uint64_t /*offset*/, std::uint64_t /*size_bytes*/) const override {
        throw Failure(message_);
    }
    [[nodiscard]] std::uint64_t size_bytes() const override { return 0; }
    [[nodiscard]] const std::string& path() const override { return no_path_; }

   private:
    std::string message_;
    std::string no_path_;
};

std::uint32_t add_source(BlockTable& table, std::shared_ptr<const Source> source) {
    table.sources.push_back(std::move(source));
    return static_cast<std::uint32_t>(table.sources.size() - 1);
}

std::uint32_t add_codec(BlockTable& table, Codec codec) {
    table.codecs.push_back(std::move(codec));
    return static_cast<std::uint32_t>(table.codecs.size() - 1);
}

/// A set bit in the mask means that the writer skipped that filter.
Codec applied_filters(const Codec& filters, std::uint64_t mask) {
    Codec codec;
    for (std::size_t i = 0; i < filters.size(); ++i) {
        if ((mask >> i & 1) == 0) codec.push_back(filters[i]);
    }
    return codec;
}

}  // namespace

BlockTable empty_table(std::shared_ptr<Storage> storage, std::string name, DataType type,
                       Extents shape, Bytes fill_value) {
    BlockTable table(std::move(storage), std::move(name), type, std::move(shape));
    table.exact = false;
    table.fill_value = std::move(fill_value);
    return table;
}

void add_contiguous(BlockTable& table, std::shared_ptr<const Source> file, std::uint64_t offset) {
    static constexpr Index origin[max_ndim] = {};
    table.add({origin, table.ndim()}, table.shape,
              {.offset = offset, .source = add_source(table, std::move(file))});
}

void add_external(BlockTable& table, std::vector<Segment> segments) {
    add_contiguous(table, std::make_shared<JoinedSource>(std::move(segments)), 0);
}

void add_chunks(BlockTable& table, std::shared_ptr<const Source> file, ExtentsView chunk_shape,
                const Codec& filters, std::span<const std::uint64_t> index) {
    const std::size_t ndim = table.ndim();
    const std::size_t stride = ndim + numbers_after_coordinates;
    table.boxes.reserve(index.size() / stride);
    table.blocks.reserve(index.size() / stride);
    const std::uint32_t source = add_source(table, std::move(file));
    const std::uint64_t known_bits = (std::uint64_t{1} << filters.size()) - 1;
    std::map<std::uint64_t, std::uint32_t> codec_of_mask;

    const auto damaged = [&table](const std::string& fault) {
        return CorruptFileError(concat(table.label(), ": its chunk index is damaged: ", fault));
    };
    for (; !index.empty(); index = index.subspan(stride)) {
        const ExtentsView start(reinterpret_cast<const Index*>(index.data()), ndim);
        const std::uint64_t offset = index[ndim];
        const std::uint64_t stored_bytes = index[ndim + 1];
        const std::uint64_t mask = index[ndim + 2] & known_bits;
        std::uint32_t codec = BlockRecord::plain;
        if (mask != known_bits) {
            const auto [known, is_new] = codec_of_mask.try_emplace(mask);
            if (codec_of_mask.size() > max_filter_masks) throw damaged("too many filter masks");
            if (is_new) known->second = add_codec(table, applied_filters(filters, mask));
            codec = known->second;
        }
        table.add(start, chunk_shape, {offset, stored_bytes, source, codec});
        if (stored_bytes == 0 || table.blocks.back().stored_bytes != stored_bytes) {
            throw damaged(concat("the chunk ", to_string(start), " at byte ", offset, " claims ",
                                 stored_bytes, " bytes"));
        }
    }
}

template <class Failure>
std::shared_ptr<const Source> lost_source(std::string message) {
    return std::make_shared<LostSource<Failure>>(std::move(message));
}
template std::shared_ptr<const Source> lost_source<CorruptFileError>(std::string);
template std::shared_ptr<const Source> lost_source<UnsupportedError>(std::string);

}  // namespace hyperslab::hdf5
