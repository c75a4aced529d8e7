#include "codec_case.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    return codec_case::fuzz(data, size, {"adios_operator", "adios_old_blosc", "adios_old_zfp"});
}
