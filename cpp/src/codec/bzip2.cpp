#include "codec/bzip2.hpp"

#ifdef HYPERSLAB_HAS_LIBBZ2
#include <bzlib.h>
#endif

namespace hyperslab::codec {
namespace {

using Status = Bzip2Result::Status;

#ifdef HYPERSLAB_HAS_LIBBZ2
Bzip2Result decode_with_libbz2(BytesView in, MutableBytesView room) {
    bz_stream stream{};
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
    const Owned<bz_stream, BZ2_bzDecompressEnd> end(&stream);
    Bzip2Result result{Status::unfinished};
    while (result.status == Status::unfinished) {
        const unsigned in_bytes = std::min<std::size_t>(in.size() - result.used_bytes, UINT32_MAX);
        const unsigned out_bytes =
            std::min<std::size_t>(room.size() - result.decoded_bytes, UINT32_MAX);
        stream.next_in =
            const_cast<char*>(reinterpret_cast<const char*>(in.data() + result.used_bytes));
        stream.avail_in = in_bytes;
        stream.next_out = reinterpret_cast<char*>(room.data() + result.decoded_bytes);
        stream.avail_out = out_bytes;
        const int status = BZ2_bzDecompress(&stream);
        result.used_bytes += in_bytes - stream.avail_in;
        result.decoded_bytes += out_bytes - stream.avail_out;
        if (status == BZ_MEM_ERROR) throw std::bad_alloc();
        if (status != BZ_OK) result.status = status < 0 ? Status::invalid : Status::ended;
        if (stream.avail_in == in_bytes && stream.avail_out == out_bytes) break;
    }
    return result;
}

std::size_t encode_with_libbz2(BytesView in, MutableBytesView room, int level) {
    auto size_bytes = static_cast<unsigned>(room.size());
    if (BZ2_bzBuffToBuffCompress(reinterpret_cast<char*>(room.data()), &size_bytes,
                                 const_cast<char*>(reinterpret_cast<const char*>(in.data())),
                                 in.size(), level, 0, 0) != BZ_OK) {
        throw std::bad_alloc();
    }
    return size_bytes;
}

Bzip2Decoder stream_decoder = decode_with_libbz2;
Bzip2Encoder stream_encoder = encode_with_libbz2;
#else
Bzip2Decoder stream_decoder = nullptr;
Bzip2Encoder stream_encoder = nullptr;
#endif

}  // namespace

void set_bzip2(Bzip2Decoder decoder, Bzip2Encoder encoder) {
    stream_decoder = decoder;
    stream_encoder = encoder;
}

void require_bzip2() {
    if (stream_decoder == nullptr) {
        throw UnsupportedError("bzip2 is not supported: hyperslab was built without libbz2");
    }
}

BytesView encode_bzip2(BytesView in, Buffer& room, std::uint64_t level) {
    require_bzip2();
    const MutableBytesView out = room.room(in.size() + in.size() / 100 + 600);
    return out.first(stream_encoder(in, out, level < 1 || level > 9 ? 9 : static_cast<int>(level)));
}

BytesView decode_bzip2(BytesView in, MutableBytesView room) {
    require_bzip2();
    std::size_t done = 0;
    do {
        const Bzip2Result result = stream_decoder(in, room.subspan(done));
        done += result.decoded_bytes;
        if (result.status == Status::invalid) damaged("bzip2", "a code or a checksum is wrong");
        if (result.status == Status::unfinished) {
            if (done < room.size()) damaged("bzip2", "the stream is cut short");
            damaged("bzip2", "the stream does not end after the ", done, " bytes expected");
        }
        in = in.subspan(result.used_bytes);
    } while (!in.empty() && done < room.size());
    return room.first(done);
}

}  // namespace hyperslab::codec
