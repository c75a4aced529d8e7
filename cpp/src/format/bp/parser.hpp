// What differs between the versions of the format.
#pragma once

#include <memory>
#include <string>

#include "format/bp/contents.hpp"
#include "format/bp/header.hpp"
#include "format/bp/metadata.hpp"
#include "format/bp/stored_block.hpp"

namespace hyperslab::bp {

class Parser {
   public:
    Parser() = default;
    Parser(const Parser&) = delete;
    Parser& operator=(const Parser&) = delete;
    virtual ~Parser() = default;

    /// Enters the steps that `contents` lacks, and notes where their blocks are described. Where
    /// it throws for a damaged step, the earlier ones stand, and a later call tries that one again.
    virtual void scan(const Header& header, const Metadata& metadata, Contents& contents) = 0;

    /// Shows the blocks of a variable in one of its steps, in the file's order. Thread-safe.
    virtual void visit(const Header& header, const Metadata& metadata, Id variable, Step step,
                       const BlockVisitor& visitor) const = 0;
};

std::unique_ptr<Parser> make_bp3_parser();
std::unique_ptr<Parser> make_bp4_parser();
std::unique_ptr<Parser> make_bp5_parser();

/// Throws CutShortError if the index of a closed dataset ends within a record, or lists less than
/// md.0 holds. A running writer is simply not there yet.
void check_index_complete(const Header& header, const Metadata& metadata,
                          std::uint64_t index_used_bytes, std::uint64_t records_used_bytes);

}  // namespace hyperslab::bp
