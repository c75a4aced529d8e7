// The superblock, and the structures that it makes addressable.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "format/hdf5/pages.hpp"
#include "system/cursor.hpp"

namespace hyperslab::hdf5 {

/// A position counted from the superblock, which a user block may precede.
using Address = std::uint64_t;
inline constexpr Address no_address = UINT64_MAX;

inline constexpr std::string_view file_signature = "\x89HDF\r\n\x1a\n";

struct Superblock {
    std::uint64_t offset = 0;
    /// The root group's object header, if the superblock is of the kind that the walker reads.
    std::optional<Address> root;
    bool open_for_writing = false;
    /// A writer in single-writer, multiple-reader mode has the file.
    bool open_for_swmr = false;
};

/// Not thread-safe. Every failure is a CorruptFileError.
class Metadata {
   public:
    /// Reads a superblock of versions 0 to 3, and refuses a file that is shorter than it says.
    explicit Metadata(Pages pages);

    [[nodiscard]] const Superblock& superblock() const { return superblock_; }
    [[nodiscard]] const Pages& pages() const { return pages_; }

    /// The position in the file, or one beyond any file if `address` is.
    [[nodiscard]] std::uint64_t offset_of(Address address) const {
        return std::min<Address>(address, max_address) + superblock_.offset;
    }
    /// Valid until the next call.
    Cursor at(Address address, std::uint64_t size_bytes, std::string_view what) {
        return {pages_.view(offset_of(address), size_bytes), what};
    }
    /// The same for a structure that starts with a signature, which is checked and skipped.
    Cursor signed_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                     std::string_view what);

    [[noreturn]] void damaged(Address address, std::string_view what, std::string_view fault) const;

   private:
    static constexpr Address max_address = Address{1} << 62;
    Pages pages_;
    Superblock superblock_;
};

/// The start of a node of a version 1 B-tree. Keys and children alternate from `first_key` on.
struct TreeNode {
    enum class Kind : std::uint8_t { group = 0, chunks = 1 };
    static constexpr int root = -1;

    /// Levels must fall by one from `parent_level`, so that no descent is endless.
    TreeNode(Metadata& metadata, Address address, Kind kind, int parent_level);

    int level;
    std::uint64_t children;
    Address first_key;
};

}  // namespace hyperslab::hdf5
