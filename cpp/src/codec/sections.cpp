#include "codec/sections.hpp"

#include <algorithm>
#include <cstring>

#include "codec/adios.hpp"
#include "codec/blosc.hpp"
#include "codec/blosc_header.hpp"
#include "system/buffer.hpp"

namespace hyperslab {
namespace {

using namespace codec;

/// Blosc itself chooses at most half of this.
constexpr std::size_t max_stretch_bytes = std::size_t{8} << 20;
/// Bounds the memory for a block whose few bytes claim to repeat one value without end.
constexpr std::size_t max_sections = std::size_t{1} << 22;
constexpr std::size_t start_bytes = sizeof(std::uint32_t);

void put_u32(std::byte* to, std::size_t value) {
    for (std::size_t i = 0; i < start_bytes; ++i) to[i] = static_cast<std::byte>(value >> 8 * i);
}

}  // namespace

/// Its functions return false for what is unusual, which decoding the whole block then judges.
class Sections::Finder {
   public:
    Finder(std::uint64_t stored_bytes, std::size_t wanted_bytes, const ReadStored& read)
        : stored_bytes_(stored_bytes), wanted_bytes_(wanted_bytes), read_(read) {}

    std::optional<Sections> run(const Filter& filter, std::uint64_t decoded_bytes) {
        std::optional<BloscChunks> chunks;
        if (filter.is("blosc")) {
            chunks = {0, 1};
        } else if (filter.is("adios_operator") || filter.is("adios_old_blosc")) {
            chunks = find_adios_blosc_chunks(filter, fetch(0, codec_head_bytes), decoded_bytes);
        }
        if (!chunks) return std::nullopt;
        offset_ = chunks->offset;
        if (chunks->count == 0) add_uncompressed(offset_, stored_bytes_ - offset_);
        for (std::uint32_t chunk = 0; chunk < chunks->count; ++chunk) {
            if (!add_chunk() || found_.count() > max_sections) return std::nullopt;
        }
        if (done_bytes_ != decoded_bytes) return std::nullopt;
        return std::move(found_);
    }

   private:
    /// Fewer bytes where the block ends.
    [[nodiscard]] Bytes fetch(std::uint64_t offset, std::uint64_t size_bytes) const {
        Bytes bytes(std::min(size_bytes, stored_bytes_ - offset));
        read_(offset, bytes);
        return bytes;
    }

    bool add_chunk() {
        const Bytes front = fetch(offset_, codec_head_bytes);
        const BloscHeader header(front);
        if (header.stored_bytes > stored_bytes_ - offset_) return false;
        header.require_built_in(front);
        const std::uint64_t start = std::exchange(offset_, offset_ + header.stored_bytes);
        if (header.uncompressed() && !header.special(front)) {
            add_uncompressed(start + header.size_bytes(), header.decoded_bytes);
            return header.stored_bytes == header.size_bytes() + header.decoded_bytes;
        }
        if (header.block_bytes == 0 || header.block_bytes > max_stretch_bytes) return false;
        if (header.special(front)) {
            if (header.stored_bytes > front.size()) return false;
            add_sections(header, BytesView(front).first(header.stored_bytes), 0);
            return true;
        }
        if (header.has_delta(front) || !add_stretches(header, start)) return false;
        add_sections(header, BytesView(front).first(header.size_bytes()),
                     divide_up(header.decoded_bytes, header.block_bytes));
        return true;
    }

    void add_uncompressed(std::uint64_t offset, std::uint64_t size_bytes) {
        found_.heads_.emplace_back();
        found_.usual_bytes_ = std::max(found_.usual_bytes_, wanted_bytes_);
        for (std::uint64_t done = 0; done < size_bytes; done += wanted_bytes_) {
            const std::size_t size = std::min<std::uint64_t>(wanted_bytes_, size_bytes - done);
            found_.stretches_.push_back({offset + done, size});
            add_section(size, found_.stretches_.size() - 1, found_.stretches_.size());
        }
    }

    bool add_stretches(const BloscHeader& header, std::uint64_t chunk_offset) {
        const Bytes list = fetch(chunk_offset + header.size_bytes(), header.list_bytes());
        for (const auto [offset, size] : header.blocks(list)) {
            // Sound data is stored as it is rather than grow, beside a length for each byte lane.
            if (size > header.block_bytes + (UINT8_MAX + 1) * start_bytes) return false;
            found_.stretches_.push_back({chunk_offset + offset, size});
        }
        return true;
    }

    /// Groups the latest stretches. A short last one joins those before it, since Blosc would take
    /// it for a whole one if it stood alone.
    void add_sections(const BloscHeader& header, BytesView head, std::size_t stretches) {
        found_.heads_.emplace_back(head.begin(), head.end());
        const std::size_t group = divide_up(wanted_bytes_, header.block_bytes);
        const std::size_t usual_bytes = group * header.block_bytes;
        found_.usual_bytes_ = std::max(found_.usual_bytes_, usual_bytes);
        const std::size_t end = found_.stretches_.size();
        std::size_t next = end - stretches;
        std::size_t left_bytes = header.decoded_bytes;
        for (; left_bytes >= 2 * usual_bytes; left_bytes -= usual_bytes) {
            const std::size_t first = std::exchange(next, std::min(next + group, end));
            add_section(usual_bytes, first, next);
        }
        if (left_bytes > 0) add_section(left_bytes, next, end);
    }

    void add_section(std::size_t size_bytes, std::size_t first_stretch, std::size_t end_stretch) {
        found_.sections_.push_back(
            {done_bytes_, size_bytes, found_.heads_.size() - 1, first_stretch, end_stretch});
        done_bytes_ += size_bytes;
    }

    std::uint64_t stored_bytes_;
    std::size_t wanted_bytes_;
    const ReadStored& read_;
    std::uint64_t offset_ = 0;
    std::uint64_t done_bytes_ = 0;
    Sections found_;
};

std::optional<Sections> Sections::find(const Codec& codec, std::uint64_t stored_bytes,
                                       std::uint64_t decoded_bytes, std::size_t wanted_bytes,
                                       const ReadStored& read) {
    if (codec.size() != 1) return std::nullopt;
    return Finder(stored_bytes, wanted_bytes, read).run(codec[0], decoded_bytes);
}

std::size_t Sections::holding(std::uint64_t byte) const {
    const auto after = std::ranges::upper_bound(sections_, byte, {}, &Section::first_byte);
    return static_cast<std::size_t>(after - sections_.begin()) - 1;
}

void Sections::decode(std::size_t section, const ReadStored& read, MutableBytesView out) const {
    const Section& wanted = sections_[section];
    const Bytes& head = heads_[wanted.head];
    const auto stretches =
        std::span(stretches_)
            .subspan(wanted.first_stretch, wanted.end_stretch - wanted.first_stretch);
    if (head.empty()) return read(stretches[0].offset, out);

    // The library gets a chunk of these stretches alone.
    std::size_t used_bytes = head.size() + stretches.size() * start_bytes;
    std::size_t chunk_bytes = used_bytes;
    for (const Stretch& stretch : stretches) chunk_bytes += stretch.size_bytes;
    const Scratch chunk(chunk_bytes);
    std::ranges::copy(head, chunk.data());
    put_u32(chunk.data() + BLOSC2_CHUNK_NBYTES, out.size());
    put_u32(chunk.data() + BLOSC2_CHUNK_CBYTES, chunk_bytes);

    std::size_t unread_bytes = 0;
    for (std::size_t i = 0; i < stretches.size(); ++i) {
        put_u32(chunk.data() + head.size() + i * start_bytes, used_bytes);
        used_bytes += stretches[i].size_bytes;
        unread_bytes += stretches[i].size_bytes;
        const std::uint64_t end = stretches[i].offset + stretches[i].size_bytes;
        if (i + 1 < stretches.size() && stretches[i + 1].offset == end) continue;
        read(end - unread_bytes, chunk.view().subspan(used_bytes - unread_bytes, unread_bytes));
        unread_bytes = 0;
    }
    decode_blosc(chunk.view(), out);
}

}  // namespace hyperslab
