#include "codec_case.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using enum hyperslab::FilterId;
    return codec_case::fuzz(data, size, [](hyperslab::FilterId id) {
        return id == adios_operator || id == adios_old_blosc || id == adios_old_zfp;
    });
}
