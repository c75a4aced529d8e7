// The formats, and telling them apart.
#pragma once

#include "format/format.hpp"

namespace hyperslab {

/// A folder is no dataset.
class FolderError : public CorruptFileError {
   public:
    using CorruptFileError::CorruptFileError;
};

const std::vector<Format>& formats();
/// The name may have a version. Throws std::invalid_argument if there is no such format.
const Format& format_named(std::string_view name);

struct Detected {
    const Format* format;
    /// Of the dataset itself, where one of its parts was named.
    std::string path;
};

/// By content. Where that says nothing, as in a file that was cut short, `hint` or the suffix
/// decides, so that the format's catalogue can say what is wrong. Throws SystemError,
/// CorruptFileError or UnsupportedError.
Detected detect(Storage& storage, std::string path, std::string_view hint = {});

}  // namespace hyperslab
