// The cells behind a `Dataset`.
#pragma once

#include "api/node.hpp"

namespace hyperslab {

/// Thread-safe, except for its collective call.
class Array {
   public:
    explicit Array(const Node& node);
    /// One block of another.
    Array(const Array& whole, std::size_t block);

    /// It may be lazy.
    [[nodiscard]] TablePtr table() const;
    [[nodiscard]] TablePtr whole() const;
    /// The same, of which one rank reads the index for all. Collective.
    [[nodiscard]] TablePtr shared(const Communicator& comm) const;
    [[nodiscard]] const Extents& shape() const { return first_->shape; }
    [[nodiscard]] DataType stored_type() const { return first_->type; }

    /// Null where the format has only plain types.
    [[nodiscard]] const StoredTypePtr& type() const { return type_; }
    /// Whether the stored bytes are not yet the cells, or lead to them.
    [[nodiscard]] bool needs_conversion() const { return type_ && type_->needs_conversion; }
    [[nodiscard]] bool varies() const { return type_ && type_->varies; }
    [[nodiscard]] bool is_text() const;
    [[nodiscard]] Cells convert(BytesView stored) const;

   private:
    StorePtr store_;
    std::string path_;
    Entry entry_;
    StoredTypePtr type_;
    bool has_index_ = false;
    TablePtr first_;
    mutable std::mutex mutex_;
    /// Made from another rank's index.
    mutable TablePtr shared_;
};

}  // namespace hyperslab
