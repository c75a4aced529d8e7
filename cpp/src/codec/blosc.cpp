#include "codec/blosc.hpp"

#include <array>
#include <tuple>

#include "codec/blosc_header.hpp"
#include "system/cursor.hpp"

namespace hyperslab::codec {
namespace {

/// A context keeps four buffers of the block size, so a thread keeps only a small one.
constexpr std::size_t max_kept_block_bytes = std::size_t{2} << 20;

/// Larger than the library's choice at low levels: each block pays for its own code tables.
constexpr std::int32_t usual_block_bytes = 512 << 10;

using Settings = std::array<std::byte, BLOSC_EXTENDED_HEADER_LENGTH>;

/// The header without what differs among the chunks of one array.
Settings settings_of(const BloscHeader& header, BytesView chunk) {
    Settings settings{};
    std::copy_n(chunk.begin(), header.size_bytes(), settings.begin());
    std::fill(&settings[BLOSC2_CHUNK_NBYTES], &settings[BLOSC_MIN_HEADER_LENGTH], std::byte{});
    settings[BLOSC2_CHUNK_FLAGS] &= ~std::byte{BLOSC_MEMCPYED};
    return settings;
}

/// A block is one stream, or one per byte of the type, each after its length. The library takes a
/// length of 0 or less for a run of one value, and so would decode a hole in a file as zeros.
void require_streams_fill_blocks(const BloscHeader& header, BytesView chunk) {
    if (header.uncompressed() || header.special(chunk)) return;
    for (const auto [offset, size] :
         header.blocks(chunk.subspan(header.size_bytes(), header.list_bytes()))) {
        Cursor cursor(chunk.subspan(offset, size), "a Blosc block");
        for (std::size_t stream = 0; stream < header.type_bytes && cursor.remaining() > 0;
             ++stream) {
            const auto length = static_cast<std::int32_t>(cursor.u32());
            cursor.skip(length < 0 ? 1 : static_cast<std::size_t>(length));
        }
        if (cursor.remaining() > 0) damaged("Blosc", "a block's streams do not fill it");
    }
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

std::size_t blosc_stored_bytes(BytesView in) { return BloscHeader(in).stored_bytes; }

BytesView decode_blosc(BytesView in, MutableBytesView room) {
    const BloscHeader header(in);
    if (header.stored_bytes > in.size()) {
        damaged("Blosc", "a chunk of ", header.stored_bytes, " bytes has only ", in.size());
    }
    header.require_built_in(in);
    const MutableBytesView out = claim("Blosc", room, header.decoded_bytes);
    if (out.empty()) return out;
    require_streams_fill_blocks(header, in);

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
    const BloscHeader header(stored.head);
    if (stored.head.size() >= header.size_bytes() && header.special(stored.head)) {
        return header.decoded_bytes;
    }
    if (header.uncompressed()) {
        return std::min<std::uint64_t>(header.decoded_bytes, stored.size_bytes);
    }
    return std::min<std::uint64_t>(header.decoded_bytes,
                                   times(stored.size_bytes / 4, header.block_bytes));
}

std::size_t encode_blosc(BytesView in, MutableBytesView room, std::size_t cell_bytes,
                         const BloscSettings& settings) {
    static_assert(blosc_overhead_bytes == BLOSC2_MAX_OVERHEAD);
    thread_local Owned<blosc2_context, blosc2_free_ctx> context;
    thread_local std::tuple<BloscSettings, std::size_t, std::size_t> made_for;
    // A context keeps the block size that it chose for its first chunk, however small that was.
    if (const std::tuple wanted(settings, cell_bytes, in.size()); !context || wanted != made_for) {
        blosc2_cparams parameters = BLOSC2_CPARAMS_DEFAULTS;
        parameters.compcode = settings.compressor;
        parameters.clevel = settings.level;
        parameters.filters[BLOSC2_MAX_FILTERS - 1] = settings.shuffle;
        parameters.typesize = cell_bytes <= BLOSC_MAX_TYPESIZE ? static_cast<int>(cell_bytes) : 1;
        parameters.blocksize = settings.block_bytes > 0 ? settings.block_bytes : usual_block_bytes;
        context.reset(allocated(blosc2_create_cctx(parameters)));
        made_for = wanted;
    }
    const int result = blosc2_compress_ctx(
        context.get(), in.data(), static_cast<std::int32_t>(in.size()), room.data(),
        static_cast<std::int32_t>(in.size() + blosc_overhead_bytes));
    if (result == BLOSC2_ERROR_MEMORY_ALLOC) throw std::bad_alloc();
    if (result <= 0) throw Error(concat("Blosc failed: ", blosc2_error_string(result)));
    return static_cast<std::size_t>(result);
}

}  // namespace hyperslab::codec
