// BP5's attribute record, in both of its layouts.
#pragma once

#include "format/bp/contents.hpp"
#include "format/bp/ffs.hpp"

namespace hyperslab::bp {

/// Enters the attributes that one writer recorded in one step.
void read_bp5_attributes(const ffs::Descriptor& descriptor, const ffs::Record& record, Step step,
                         Contents& contents);

}  // namespace hyperslab::bp
