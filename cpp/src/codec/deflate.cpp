#include "codec/deflate.hpp"

#include <dlfcn.h>

#include <array>
#include <optional>

namespace hyperslab::codec {
namespace {

enum ZlibStatus : int { ok = 0, stream_end = 1, no_memory = -4, no_progress = -5 };

struct Libdeflate {
    void* (*allocate)();
    void (*release)(void* decompressor);
    int (*decompress)(void* decompressor, const void* in, std::size_t in_size, void* out,
                      std::size_t out_size, std::size_t* decoded_size);
    void* (*allocate_compressor)(int level);
    void (*release_compressor)(void* compressor);
    std::size_t (*bound)(void* compressor, std::size_t in_size);
    std::size_t (*compress)(void* compressor, const void* in, std::size_t in_size, void* out,
                            std::size_t out_size);
};

std::optional<Libdeflate> libdeflate;

template <class Function>
bool find_function(void* library, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
}

std::uint32_t piece_bytes(std::size_t size) { return std::min<std::size_t>(size, UINT32_MAX); }

/// `crc` is that of the bytes before `rest`.
void verify_crc(std::uint32_t crc, BytesView rest, std::uint64_t expected) {
    if (!rest.empty()) crc = zng_crc32_z(crc, rest.data(), rest.size());
    if (crc != expected) damaged("zip", "its CRC-32 checksum does not match");
}

}  // namespace

Inflater::Inflater(Framing framing) {
    constexpr int window_bits = 15;
    const int status = zng_inflateInit2_(
        &stream_, framing == Framing::zlib ? window_bits : -window_bits, "2", sizeof stream_);
    if (status == no_memory) throw std::bad_alloc();
    if (status != ok) throw Error("hyperslab was built with an incompatible zlib-ng");
}

Inflater::~Inflater() { zng_inflateEnd(&stream_); }

std::size_t Inflater::inflate(BytesView& in, MutableBytesView room) {
    std::byte nowhere{};  // zlib-ng refuses a null pointer even for no bytes
    std::size_t done = 0;
    while (!ended_) {
        const std::uint32_t in_bytes = piece_bytes(in.size());
        const std::uint32_t out_bytes = piece_bytes(room.size() - done);
        stream_.next_in = in.data();
        stream_.avail_in = in_bytes;
        stream_.next_out = out_bytes > 0 ? room.data() + done : &nowhere;
        stream_.avail_out = out_bytes;
        const int status = zng_inflate(&stream_, 0);
        in = in.subspan(in_bytes - stream_.avail_in);
        done += out_bytes - stream_.avail_out;
        if (status == no_progress) break;
        if (status == no_memory) throw std::bad_alloc();
        if (status != ok && status != stream_end) {
            damaged("deflate", stream_.msg != nullptr ? stream_.msg : "it needs a dictionary");
        }
        ended_ = status == stream_end;
    }
    return done;
}

std::size_t Inflater::finish(BytesView in, MutableBytesView room) {
    const std::size_t done = inflate(in, room);
    if (ended_) return done;
    std::byte extra{};
    if (inflate(in, {&extra, 1}) > 0) too_long("deflate", room.size());
    damaged("deflate", "the stream is cut short");
}

BytesView decode_zlib(BytesView in, MutableBytesView room) {
    if (libdeflate) {
        thread_local const std::unique_ptr<void, void (*)(void*)> decompressor(
            allocated(libdeflate->allocate()), libdeflate->release);
        std::size_t done = 0;
        if (libdeflate->decompress(decompressor.get(), in.data(), in.size(), room.data(),
                                   room.size(), &done) == 0) {
            return room.first(done);
        }
        // libdeflate gives no reason; zlib-ng will.
    }
    return room.first(Inflater(Inflater::Framing::zlib).finish(in, room));
}

BytesView encode_zlib(BytesView in, Buffer& room, std::uint64_t level) {
    const int effort = static_cast<int>(std::min<std::uint64_t>(level, 9));
    if (libdeflate) {
        thread_local std::unique_ptr<void, void (*)(void*)> compressor(
            nullptr, libdeflate->release_compressor);
        thread_local int compressor_effort = -1;
        if (effort != compressor_effort) {
            compressor.reset(allocated(libdeflate->allocate_compressor(effort)));
            compressor_effort = effort;
        }
        const MutableBytesView out = room.room(libdeflate->bound(compressor.get(), in.size()));
        return out.first(
            libdeflate->compress(compressor.get(), in.data(), in.size(), out.data(), out.size()));
    }
    std::size_t size_bytes = zng_compressBound(in.size());
    const MutableBytesView out = room.room(size_bytes);
    // zlib-ng's level 1 has no entropy coding. Its level 2 is what zlib calls 1.
    if (zng_compress2(out.data(), &size_bytes, in.data(), in.size(), effort == 1 ? 2 : effort) !=
        ok) {
        throw std::bad_alloc();
    }
    return out.first(size_bytes);
}

BytesView inflate_zip_member(BytesView in, MutableBytesView room, std::uint64_t skip_bytes,
                             std::uint64_t crc) {
    Inflater inflater(Inflater::Framing::bare);
    std::uint32_t found = 0;
    std::array<std::byte, 4096> skipped;
    while (skip_bytes > 0) {
        const std::size_t wanted = std::min<std::uint64_t>(skip_bytes, skipped.size());
        if (inflater.inflate(in, {skipped.data(), wanted}) < wanted) {
            damaged("deflate", "the stream is cut short");
        }
        found = zng_crc32_z(found, skipped.data(), wanted);
        skip_bytes -= wanted;
    }
    const BytesView decoded = room.first(inflater.finish(in, room));
    verify_crc(found, decoded, crc);
    return decoded;
}

BytesView verify_zip_member(BytesView in, std::size_t wanted_bytes, std::uint64_t skip_bytes,
                            std::uint64_t crc) {
    verify_crc(0, in, crc);
    in = in.subspan(std::min<std::uint64_t>(skip_bytes, in.size()));
    return in.first(std::min(wanted_bytes, in.size()));
}

bool use_libdeflate(const char* library_path) {
    libdeflate.reset();
    // Never closed: threads hold its decompressors until they end.
    void* library = dlopen(library_path, RTLD_LAZY | RTLD_LOCAL);
    Libdeflate found{};
    if (library != nullptr &&
        find_function(library, "libdeflate_alloc_decompressor", found.allocate) &&
        find_function(library, "libdeflate_free_decompressor", found.release) &&
        find_function(library, "libdeflate_zlib_decompress", found.decompress) &&
        find_function(library, "libdeflate_alloc_compressor", found.allocate_compressor) &&
        find_function(library, "libdeflate_free_compressor", found.release_compressor) &&
        find_function(library, "libdeflate_zlib_compress_bound", found.bound) &&
        find_function(library, "libdeflate_zlib_compress", found.compress)) {
        libdeflate = found;
    }
    return libdeflate.has_value();
}

}  // namespace hyperslab::codec
