#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hyperslab/attribute.hpp"

namespace hyperslab {

struct Node;

/// What groups and datasets have in common. These methods are thread-safe and not collective.
class Object {
   public:
    /// The absolute path by which it was found.
    [[nodiscard]] const std::string& name() const;
    /// The step that it shows. None for a group that is the union of all steps.
    [[nodiscard]] std::optional<std::size_t> step() const;
    /// The number of that step, as in `File::iterations`.
    [[nodiscard]] std::optional<std::uint64_t> iteration() const;

    [[nodiscard]] std::vector<std::string> attribute_names() const;
    [[nodiscard]] bool has_attribute(const std::string& name) const;
    /// Throws std::out_of_range if it is absent, and UnsupportedError for references and sequences.
    [[nodiscard]] Attribute attribute(const std::string& name) const;

   protected:
    explicit Object(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
    [[nodiscard]] const Node& node() const { return *node_; }

   private:
    std::shared_ptr<const Node> node_;
};

}  // namespace hyperslab
