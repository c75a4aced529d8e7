// Feeds every file of a folder to a fuzz target, for compilers that have no libFuzzer.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
    if (argc != 2) return EXIT_FAILURE;
    int replayed = 0;
    for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
        std::vector<std::uint8_t> input(entry.file_size());
        std::ifstream(entry.path(), std::ios::binary)
            .read(reinterpret_cast<char*>(input.data()),
                  static_cast<std::streamsize>(input.size()));
        std::fprintf(stderr, "%s\n", entry.path().c_str());
        LLVMFuzzerTestOneInput(input.data(), input.size());
        ++replayed;
    }
    return replayed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
