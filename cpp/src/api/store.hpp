// One open file, and what the objects of the C++ library know of it.
#pragma once

#include <mutex>

#include "format/catalog.hpp"
#include "hyperslab/file.hpp"

namespace hyperslab {

/// What all objects of a `File` share.
struct Session {
    std::shared_ptr<const Communicator> comm;
    FileOptions options;

    void warn(const Warnings& warnings) const;
    /// For warnings that all ranks have.
    void warn_once(const Warnings& warnings) const {
        if (comm->rank() == 0) warn(warnings);
    }
};

/// Thread-safe.
class Store {
   public:
    /// Rank 0 alone reads the metadata. Collective.
    Store(std::shared_ptr<Storage> storage, const std::string& path, const Communicator& comm);

    [[nodiscard]] const std::shared_ptr<Storage>& storage() const { return storage_; }
    [[nodiscard]] const std::string& name() const { return storage_->name(); }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool has_steps() const { return has_steps_; }
    /// Returns `work(catalog)`.
    template <class Work>
    auto use(const Work& work) const {
        std::unique_lock lock(mutex_, std::defer_lock);
        if (!catalog_->is_thread_safe()) lock.lock();
        return work(*catalog_);
    }
    [[nodiscard]] Status status() const;
    /// Takes up the steps that were finished since. Collective.
    void refresh(const Communicator& comm) const;

    // These leave out the bookkeeping of openPMD-api and of hyperslab's own writer.
    [[nodiscard]] std::optional<Entry> find(const std::string& path, StepView view) const;
    [[nodiscard]] std::vector<std::string> members(const std::string& path, StepView view) const;

    [[nodiscard]] std::optional<AttributeValue> attribute(const std::string& path,
                                                          const std::string& name,
                                                          StepView view) const;

   private:
    std::shared_ptr<Storage> storage_;
    std::string path_;
    bool has_steps_ = false;
    std::unique_ptr<Catalog> catalog_;
    mutable std::mutex mutex_;
};
using StorePtr = std::shared_ptr<const Store>;

/// Either may be empty.
inline std::string join_path(const std::string& group, std::string_view path) {
    return normal_path(concat(group, "/", path));
}

// These take the attributes of every format.
Extents shape_of(const AttributeValue& value);
std::vector<std::string> texts_of(const AttributeValue& value);
/// Empty unless they are real numbers.
std::vector<std::uint64_t> counts_of(const AttributeValue& value);

}  // namespace hyperslab
