// Reads the input as a .npy file: alone, deflated in an archive, and stored in one.
#include "format/npy/npy.hpp"
#include "hyperslab/error.hpp"
#include "table_checks.hpp"

namespace {

using namespace hyperslab;

void open_array(BytesView bytes, const npy::Location& location) {
    const auto source = memory_source(bytes, nullptr);
    try {
        const npy::Header header = npy::read_header(*source, location);
        const TablePtr table =
            npy::make_table(std::make_shared<Storage>("input"), "data", header, source, location);
        const std::uint64_t table_bytes = table->blocks.empty() ? 0 : table->decoded_bytes(0);
        fuzz::require(header.type.size_bytes == 0 || table_bytes == header.data_bytes);
        fuzz::require(header.data_offset + header.data_bytes <= location.file_bytes);
        fuzz::check_table(*table);
        if (!table->codecs.empty()) {
            Bytes cells(table_bytes);
            decode(table->codecs[0], {header.type, header.shape}, bytes, cells);
        }
    } catch (const Error&) {
        return;
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const BytesView bytes = std::as_bytes(std::span(data, size));
    open_array(bytes, npy::Location::whole_file(size));
    open_array(bytes, {0, size, 4096, 0, {}});
    open_array(bytes, {0, size, size, {}, 0});
    return 0;
}
