// Parts of a stored block that decode on their own, so that a large block need not be held whole.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "codec/codec.hpp"

namespace hyperslab {

/// Fills `out` from this offset within a stored block.
using ReadStored = std::function<void(std::uint64_t offset, MutableBytesView out)>;

/// A block's decoded bytes, cut into consecutive sections. Only Blosc allows that: it compresses
/// short stretches one by one, and lists where each starts. Immutable.
class Sections {
   public:
    /// Reads the headers, and cuts sections of at least `wanted_bytes`. Empty if the block can only
    /// be decoded whole. Throws Error for some damage, and leaves the rest for `decode` to find.
    static std::optional<Sections> find(const Codec& codec, std::uint64_t stored_bytes,
                                        std::uint64_t decoded_bytes, std::size_t wanted_bytes,
                                        const ReadStored& read);

    [[nodiscard]] std::size_t count() const { return sections_.size(); }
    /// The section of a decoded byte.
    [[nodiscard]] std::size_t holding(std::uint64_t byte) const;
    [[nodiscard]] std::uint64_t first_byte(std::size_t section) const {
        return sections_[section].first_byte;
    }
    [[nodiscard]] std::size_t size_bytes(std::size_t section) const {
        return sections_[section].size_bytes;
    }
    /// What all but the last section of each chunk stay within. Those are under twice as large.
    [[nodiscard]] std::size_t usual_bytes() const { return usual_bytes_; }

    /// Fills `out`, which has the section's size. Throws as `hyperslab::decode` does.
    void decode(std::size_t section, const ReadStored& read, MutableBytesView out) const;

   private:
    struct Stretch {
        std::uint64_t offset;
        std::size_t size_bytes;
    };
    struct Section {
        std::uint64_t first_byte;
        std::size_t size_bytes;
        std::size_t head;  ///< a place in `heads_`
        std::size_t first_stretch;
        std::size_t end_stretch;
    };
    class Finder;

    /// What precedes the list of stretches in each chunk. Empty where nothing is compressed.
    std::vector<Bytes> heads_;
    std::vector<Stretch> stretches_;
    std::vector<Section> sections_;
    std::size_t usual_bytes_ = 0;
};

}  // namespace hyperslab
