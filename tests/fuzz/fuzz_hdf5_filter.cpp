#include "codec_case.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    return codec_case::fuzz(data, size,
                            {"zlib", "bzip2", "shuffle", "fletcher32", "lzf", "zstd", "lz4",
                             "blosc", "blosc2", "bitshuffle", "zfp"});
}
