#include "format/bp/parser.hpp"

namespace hyperslab::bp {

void check_index_complete(const Header& header, const Metadata& metadata,
                          std::uint64_t index_used_bytes, std::uint64_t records_used_bytes) {
    if (header.writer_active) return;
    if (index_used_bytes < metadata.index.end()) {
        throw CutShortError("md.idx is truncated: it ends within a record");
    }
    if (records_used_bytes < metadata.records.end()) {
        throw CutShortError(concat("md.idx is truncated: it lists ", records_used_bytes, " of the ",
                                   metadata.records.end(), " bytes of md.0"));
    }
}

}  // namespace hyperslab::bp
