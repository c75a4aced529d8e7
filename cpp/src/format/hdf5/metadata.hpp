// The superblock, and the structures that it makes addressable.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "format/hdf5/fields.hpp"
#include "format/hdf5/pages.hpp"

namespace hyperslab::hdf5 {

inline constexpr std::string_view file_signature = "\x89HDF\r\n\x1a\n";
inline constexpr std::uint64_t checksum_bytes = 4;

/// Where the signature is: at byte 0, 512, 1024, 2048 and so on. `read(offset, out)` fills `out`.
std::optional<std::uint64_t> find_signature(
    std::uint64_t file_bytes, const std::function<void(std::uint64_t, MutableBytesView)>& read);

struct Superblock {
    std::uint64_t offset = 0;
    unsigned version = 0;
    Widths widths;
    /// The root group's object header, unless only the HDF5 library can read the file.
    Address root = no_address;
    /// An object header with more about the file.
    Address extension = no_address;
    bool open_for_writing = false;
    /// A writer in single-writer, multiple-reader mode has the file.
    bool open_for_swmr = false;
};

/// A copy of a structure, which later reads leave alone.
struct Stored {
    Address address = no_address;
    Bytes bytes;
};

/// Not thread-safe. Every failure is a CorruptFileError.
class Metadata {
   public:
    /// Reads a superblock of versions 0 to 3, and refuses a file that is shorter than it says.
    explicit Metadata(Pages pages);

    [[nodiscard]] const Superblock& superblock() const { return superblock_; }
    [[nodiscard]] const Pages& pages() const { return pages_; }
    [[nodiscard]] std::uint64_t file_bytes() const { return pages_.file_bytes(); }
    [[nodiscard]] std::uint64_t address_bytes() const { return superblock_.widths.address_bytes; }
    [[nodiscard]] std::uint64_t length_bytes() const { return superblock_.widths.length_bytes; }

    /// The position in the file, or one beyond any file if `address` is.
    [[nodiscard]] std::uint64_t offset_of(Address address) const {
        return std::min<Address>(address, max_address) + superblock_.offset;
    }
    /// Throws unless the file has these bytes.
    void require(Address address, std::uint64_t size_bytes, std::string_view what) const {
        const std::uint64_t offset = offset_of(address);
        if (offset > file_bytes() || size_bytes > file_bytes() - offset) {
            fail_beyond_end(offset, size_bytes, what);
        }
    }
    /// Valid until the next call.
    Fields at(Address address, std::uint64_t size_bytes, std::string_view what) {
        require(address, size_bytes, what);
        return over(pages_.view(offset_of(address), size_bytes), address, what);
    }
    /// The same for a structure that starts with a signature, which is checked and skipped.
    Fields signed_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                     std::string_view what);
    /// The same for one that a checksum follows.
    Fields checked_at(Address address, std::uint64_t size_bytes, std::string_view signature,
                      std::string_view what);
    /// Makes those checks only, and only once for a structure of which parts are read many times.
    void verify(Address address, std::uint64_t size_bytes, std::string_view signature,
                std::string_view what) {
        once(address, size_bytes, [&] { checked_at(address, size_bytes, signature, what); });
    }
    /// Runs a check of these bytes, unless they have passed it lately.
    template <class Check>
    void once(Address address, std::uint64_t size_bytes, const Check& check) {
        const auto passed = passed_.find(address);
        if (passed != passed_.end() && passed->second == size_bytes) return;
        check();
        if (passed_.size() == max_passed) passed_.clear();
        passed_[address] = size_bytes;
    }

    Stored copy(Address address, std::uint64_t size_bytes, std::string_view what);
    /// For bytes that were copied from this address.
    [[nodiscard]] Fields over(BytesView bytes, Address address, std::string_view what) const {
        return {bytes, what, offset_of(address), superblock_.widths};
    }
    [[nodiscard]] Fields over(const Stored& stored, std::string_view what) const {
        return over(stored.bytes, stored.address, what);
    }

    [[noreturn]] void damaged(Address address, std::string_view what,
                              std::string_view fault) const {
        fail_damaged(what, offset_of(address), fault);
    }

   private:
    static constexpr Address max_address = Address{1} << 62;
    static constexpr std::size_t max_passed = 1 << 16;

    void read_superblock();
    [[noreturn]] void fail_beyond_end(std::uint64_t offset, std::uint64_t size_bytes,
                                      std::string_view what) const;

    Pages pages_;
    Superblock superblock_;
    std::unordered_map<Address, std::uint64_t> passed_;
};

/// Sound structures share no bytes, so one walk cannot meet more bytes than the file has. This
/// ends a walk that damage has led to the same ones again and again.
class Allowance {
   public:
    explicit Allowance(const Metadata& metadata)
        : metadata_(metadata), left_bytes_(metadata.file_bytes()) {}

    void spend(Address address, std::uint64_t size_bytes, std::string_view what) {
        metadata_.require(address, size_bytes, what);
        if (size_bytes > left_bytes_)
            metadata_.damaged(address, what, "is reached again and again");
        left_bytes_ -= size_bytes;
    }

   private:
    const Metadata& metadata_;
    std::uint64_t left_bytes_;
};

/// The first number from `first` up to `end` that fails a test, which those before it pass.
template <class Test>
std::uint64_t first_failing(std::uint64_t first, std::uint64_t end, const Test& passes) {
    while (first < end) {
        const std::uint64_t middle = first + (end - first) / 2;
        if (passes(middle)) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first;
}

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
