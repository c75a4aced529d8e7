// The one note of hyperslab's that changes what a variable's blocks are. docs/format-bp.md has all.
#pragma once

#include "format/bp/contents.hpp"
#include "format/bp/stored_block.hpp"

namespace hyperslab::bp {

/// A visitor that shows the blocks to `visitor` as the attribute `__hyperslab__/cells/<path>` says:
/// with "float16" a uint16 holds its bits, and with "bytes" the last axis of a uint8 array holds
/// one cell. Empty if there is no such note. Blocks that do not fit it throw CorruptFileError.
BlockVisitor as_noted(const Contents& contents, const Variable& variable, Step step,
                      const BlockVisitor& visitor);

}  // namespace hyperslab::bp
