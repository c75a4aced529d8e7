// The parts of zlib-ng, zstd, LZ4 and zfp that are used here. The blosc2 wheel's archive holds
// these libraries without their headers; its version is pinned, and with it these signatures.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct zng_stream {
    const void* next_in;
    std::uint32_t avail_in;
    std::size_t total_in;
    void* next_out;
    std::uint32_t avail_out;
    std::size_t total_out;
    const char* msg;
    void* state;
    void* zalloc;
    void* zfree;
    void* opaque;
    int data_type;
    std::uint32_t adler;
    unsigned long reserved;
};
/// Refuses another major version, or a `zng_stream` of another size.
std::int32_t zng_inflateInit2_(zng_stream*, std::int32_t window_bits, const char* version,
                               std::int32_t stream_bytes);
std::int32_t zng_inflate(zng_stream*, std::int32_t flush);
std::int32_t zng_inflateEnd(zng_stream*);
std::size_t zng_compressBound(std::size_t in_size);
std::int32_t zng_compress2(void* out, std::size_t* out_size, const void* in, std::size_t in_size,
                           std::int32_t level);
std::uint32_t zng_crc32_z(std::uint32_t crc, const void* data, std::size_t size);

struct ZSTD_DCtx;
ZSTD_DCtx* ZSTD_createDCtx();
std::size_t ZSTD_freeDCtx(ZSTD_DCtx*);
std::size_t ZSTD_decompressDCtx(ZSTD_DCtx*, void* out, std::size_t out_size, const void* in,
                                std::size_t in_size);
unsigned long long ZSTD_getFrameContentSize(const void* in, std::size_t in_size);
struct ZSTD_CCtx;
ZSTD_CCtx* ZSTD_createCCtx();
std::size_t ZSTD_freeCCtx(ZSTD_CCtx*);
std::size_t ZSTD_compressBound(std::size_t in_size);
std::size_t ZSTD_compressCCtx(ZSTD_CCtx*, void* out, std::size_t out_size, const void* in,
                              std::size_t in_size, int level);
unsigned ZSTD_isError(std::size_t result);
const char* ZSTD_getErrorName(std::size_t result);

int LZ4_decompress_safe(const void* in, void* out, int in_size, int out_size);
/// 0 if the result does not fit.
int LZ4_compress_default(const void* in, void* out, int in_size, int out_size);

struct bitstream;
bitstream* stream_open(void* buffer, std::size_t size);
void stream_close(bitstream*);

enum zfp_type : unsigned {
    zfp_type_none,
    zfp_type_int32,
    zfp_type_int64,
    zfp_type_float,
    zfp_type_double
};
struct zfp_field {
    zfp_type type;
    std::size_t extents[4];  ///< fastest first; 0 for an axis that is not there
    std::ptrdiff_t strides[4];
    void* data;
};
struct zfp_stream;
zfp_stream* zfp_stream_open(bitstream*);
void zfp_stream_close(zfp_stream*);
void zfp_stream_set_bit_stream(zfp_stream*, bitstream*);
double zfp_stream_set_accuracy(zfp_stream*, double tolerance);
unsigned zfp_stream_set_precision(zfp_stream*, unsigned precision);
double zfp_stream_set_rate(zfp_stream*, double rate, zfp_type, unsigned ndim, int align);
void zfp_stream_params(const zfp_stream*, unsigned* min_bits, unsigned* max_bits,
                       unsigned* max_precision, int* min_exponent);
std::size_t zfp_read_header(zfp_stream*, zfp_field*, unsigned parts);
std::size_t zfp_decompress(zfp_stream*, zfp_field*);
std::size_t zfp_stream_maximum_size(const zfp_stream*, const zfp_field*);
std::size_t zfp_compress(zfp_stream*, const zfp_field*);

}  // extern "C"
