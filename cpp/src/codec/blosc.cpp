#include "codec/blosc.hpp"

#include <blosc2.h>

#include <array>

#include "io/cursor.hpp"

namespace hyperslab::codec {
namespace {

/// A context keeps four buffers of the block size, so a thread keeps only a small one.
constexpr std::size_t max_kept_block_bytes = std::size_t{2} << 20;
constexpr unsigned snappy_format = 2;

struct ChunkHeader {
    unsigned version = 0;
    unsigned flags = 0;
    std::size_t decoded_bytes = 0;
    std::size_t block_bytes = 0;
    std::size_t stored_bytes = 0;

    explicit ChunkHeader(BytesView chunk) {
        Cursor cursor(chunk, "the Blosc header");
        version = cursor.u8();
        cursor.seek(BLOSC2_CHUNK_FLAGS);
        flags = cursor.u8();
        cursor.seek(BLOSC2_CHUNK_NBYTES);
        decoded_bytes = cursor.u32();
        block_bytes = cursor.u32();
        stored_bytes = cursor.u32();
        if (std::max({decoded_bytes, block_bytes, stored_bytes}) > INT32_MAX ||
            stored_bytes < size_bytes()) {
            damaged("Blosc", "its header has an impossible size");
        }
    }

    /// Blosc 2 marks its longer header with both kinds of shuffle.
    [[nodiscard]] bool extended() const {
        return (flags & BLOSC_DOSHUFFLE) != 0 && (flags & BLOSC_DOBITSHUFFLE) != 0;
    }
    [[nodiscard]] std::size_t size_bytes() const {
        return extended() ? BLOSC_EXTENDED_HEADER_LENGTH : BLOSC_MIN_HEADER_LENGTH;
    }
};

using Settings = std::array<std::byte, BLOSC_EXTENDED_HEADER_LENGTH>;

/// The header without what differs among the chunks of one array.
Settings settings_of(const ChunkHeader& header, BytesView chunk) {
    Settings settings{};
    std::copy_n(chunk.begin(), header.size_bytes(), settings.begin());
    std::fill(&settings[BLOSC2_CHUNK_NBYTES], &settings[BLOSC_MIN_HEADER_LENGTH], std::byte{});
    settings[BLOSC2_CHUNK_FLAGS] &= ~std::byte{BLOSC_MEMCPYED};
    return settings;
}

[[noreturn]] void unsupported(const std::string& feature) {
    throw UnsupportedError(concat("Blosc data with ", feature, " is not supported"));
}

/// Given an unknown codec or filter, the library would start Python to look for a plugin.
void require_built_in(const ChunkHeader& header, BytesView chunk) {
    const auto byte_at = [chunk](std::size_t at) { return std::to_integer<unsigned>(chunk[at]); };
    if (header.version > BLOSC2_VERSION_FORMAT) {
        unsupported(concat("format version ", header.version));
    }
    const unsigned format = header.flags >> 5;
    if (format > BLOSC_ZSTD_FORMAT) unsupported("a plugin's codec");
    if (format == snappy_format && (header.flags & BLOSC_MEMCPYED) == 0) {
        unsupported("the Snappy codec");
    }
    if (!header.extended()) return;

    for (std::size_t place = 0; place < BLOSC2_MAX_FILTERS; ++place) {
        const unsigned filter = byte_at(BLOSC2_CHUNK_FILTER_CODES + place);
        if (filter >= BLOSC_LAST_FILTER) unsupported(concat("the plugin filter ", filter));
    }
    if (byte_at(BLOSC2_CHUNK_BLOSC2_FLAGS2) != 0) unsupported("blocks of varying length");
    const unsigned flags = byte_at(BLOSC2_CHUNK_BLOSC2_FLAGS);
    if ((flags & ~(BLOSC2_SPECIAL_MASK << 4 | BLOSC2_BIGENDIAN)) != 0) {
        unsupported("a dictionary, lazy blocks or instrumentation");
    }
    if (flags >> 4 >= BLOSC2_SPECIAL_UNINIT) damaged("Blosc", "the chunk holds no values");
}

/// BLOSC_NTHREADS overrides a context's thread count. Blosc's own threads would compete with ours
/// and be lost in a fork, so its jobs run on the calling thread.
void run_jobs_here(void* /*unused*/, void (*job)(void*), int jobs, std::size_t job_bytes,
                   void* job_data) {
    for (int i = 0; i < jobs; ++i) job(static_cast<std::byte*>(job_data) + i * job_bytes);
}

bool initialise() noexcept {
    blosc2_set_threads_callback(run_jobs_here, nullptr);
    blosc2_init();
    return true;
}

/// At load time, since a fork could interrupt a later initialisation.
[[maybe_unused]] const bool initialised = initialise();

}  // namespace

std::size_t blosc_stored_bytes(BytesView in) { return ChunkHeader(in).stored_bytes; }

BytesView decode_blosc(BytesView in, MutableBytesView room) {
    const ChunkHeader header(in);
    if (header.stored_bytes > in.size()) {
        damaged("Blosc", "a chunk of ", header.stored_bytes, " bytes has only ", in.size());
    }
    require_built_in(header, in);
    const MutableBytesView out = claim("Blosc", room, header.decoded_bytes);
    if (out.empty()) return out;

    // Settings of one chunk that the next does not state stay in a context, and would be applied.
    thread_local Owned<blosc2_context, blosc2_free_ctx> context;
    thread_local Settings context_settings;
    if (const Settings settings = settings_of(header, in);
        !context || settings != context_settings) {
        context.reset(allocated(blosc2_create_dctx(BLOSC2_DPARAMS_DEFAULTS)));
        context_settings = settings;
    }
    const int result = blosc2_decompress_ctx(context.get(), in.data(),
                                             static_cast<std::int32_t>(header.stored_bytes),
                                             out.data(), static_cast<std::int32_t>(out.size()));
    if (result < 0 || header.block_bytes > max_kept_block_bytes) context.reset();
    if (result == BLOSC2_ERROR_MEMORY_ALLOC) throw std::bad_alloc();
    if (result < 0) damaged("Blosc", "the library reports \"", blosc2_error_string(result), "\"");
    if (static_cast<std::size_t>(result) != out.size()) damaged("Blosc", "a block is incomplete");
    return out;
}

std::uint64_t blosc_limit(const Preview& stored) {
    if (stored.head.empty()) return INT32_MAX;
    const ChunkHeader header(stored.head);
    // Only a special chunk, which repeats one value, has no offset for each of its blocks.
    const bool special =
        header.extended() && stored.head.size() > BLOSC2_CHUNK_BLOSC2_FLAGS &&
        std::to_integer<unsigned>(stored.head[BLOSC2_CHUNK_BLOSC2_FLAGS] >> 4) != BLOSC2_NO_SPECIAL;
    if (special) return header.decoded_bytes;
    if ((header.flags & BLOSC_MEMCPYED) != 0) {
        return std::min<std::uint64_t>(header.decoded_bytes, stored.size_bytes);
    }
    return std::min<std::uint64_t>(header.decoded_bytes,
                                   times(stored.size_bytes / 4, header.block_bytes));
}

}  // namespace hyperslab::codec
