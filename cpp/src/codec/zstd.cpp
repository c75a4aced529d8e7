#include "codec/zstd.hpp"

#include "codec/libraries.hpp"

namespace hyperslab::codec {

BytesView decode_zstd(BytesView in, MutableBytesView room) {
    thread_local const Owned<ZSTD_DCtx, ZSTD_freeDCtx> context(allocated(ZSTD_createDCtx()));
    const std::size_t result =
        ZSTD_decompressDCtx(context.get(), room.data(), room.size(), in.data(), in.size());
    if (ZSTD_isError(result) != 0) damaged("zstd", ZSTD_getErrorName(result));
    return room.first(result);
}

BytesView encode_zstd(BytesView in, Buffer& room, std::uint64_t level) {
    thread_local const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(allocated(ZSTD_createCCtx()));
    const MutableBytesView out = room.room(ZSTD_compressBound(in.size()));
    const std::size_t result = ZSTD_compressCCtx(context.get(), out.data(), out.size(), in.data(),
                                                 in.size(), static_cast<std::int32_t>(level));
    if (ZSTD_isError(result) != 0) throw Error(concat("zstd failed: ", ZSTD_getErrorName(result)));
    return out.first(result);
}

std::uint64_t zstd_limit(const Preview& stored) {
    // A size that is not stated, or cannot be read, is given as nearly 2^64.
    return std::min<std::uint64_t>(ZSTD_getFrameContentSize(stored.head.data(), stored.head.size()),
                                   times(stored.size_bytes, max_zstd_ratio));
}

}  // namespace hyperslab::codec
