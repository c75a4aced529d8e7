#include "codec_case.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using enum hyperslab::FilterId;
    return codec_case::fuzz(data, size, [](hyperslab::FilterId id) {
        return id == zlib || id == bzip2 || (id >= hdf5_shuffle && id <= hdf5_zfp);
    });
}
