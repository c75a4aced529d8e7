#pragma once

#include "api/iterations.hpp"

namespace hyperslab {

/// A group or a dataset, as one path shows it in one step.
struct Node {
    std::shared_ptr<const Session> session;
    StorePtr store;
    Place place;
    std::optional<std::size_t> step;
    /// Absolute.
    std::string name = "/";
    /// Relative, and as the step shows it. After an external link, that in the linked file.
    std::string shown_path{};
    /// The one of `place.views` that has it.
    StepView view{};
    Entry entry{};

    [[nodiscard]] std::string path() const { return place.stored_path(shown_path); }
    [[nodiscard]] std::string label() const { return concat(store->name(), ": ", name); }
    /// What a path from here leads to. Throws CorruptFileError for a link into a missing file.
    [[nodiscard]] std::optional<Node> find(const std::string& given,
                                           int links_left = max_links) const;
    [[nodiscard]] std::vector<std::string> members() const;
};

}  // namespace hyperslab
