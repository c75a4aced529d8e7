// What a rank of a C++ writer has put in the step, and what the ranks agree to store of it.
#pragma once

#include <map>

#include "format/bp/write/writer.hpp"
#include "hyperslab/writer.hpp"
#include "system/buffer.hpp"

namespace hyperslab {

/// A wrong call throws std::invalid_argument or std::out_of_range, and changes nothing.
class Draft {
   public:
    /// A variable and an attribute may have the same path.
    struct Key {
        bool is_attribute = false;
        std::string path;

        auto operator<=>(const Key&) const = default;
    };
    struct Form {
        std::string stored_name;
        bp::VariableForm variable;
    };
    using Forms = std::map<Key, Form>;

    /// All of it is the same on all ranks, except `step`, which borrows from the draft.
    struct Agreement {
        bp::StepToWrite step;
        Forms forms;
        /// About the names that are left out.
        std::string disputes;
        /// About all arrays with gaps, and the coverage of the first.
        std::string gap_report;
        std::optional<Coverage> coverage;
    };

    /// `file` is for messages, and `stored` are the names of the finished steps.
    Draft(std::string file, Forms stored) : file_(std::move(file)), stored_(std::move(stored)) {}

    /// A null `shape` makes it a local array.
    void add_block(const std::string& name, const Extents* shape, const Box& box, DataType type,
                   BytesView cells, const Compression& compression);
    void set_value(const std::string& name, AttributeValue value, bool is_attribute);
    [[nodiscard]] bool empty() const { return items_.empty(); }

    /// Collective, and fails together.
    [[nodiscard]] Agreement agree(const Communicator& comm, std::size_t step) const;
    /// Begins the next step, once the one with these forms is stored.
    void settle(Forms forms);

   private:
    struct Item {
        Form form;
        AttributeValue value{};
        bp::ArrayToWrite array{};
        Compression compression{};
        std::vector<Buffer> cells{};
    };

    [[nodiscard]] std::string label(const Key& key) const;
    [[nodiscard]] Key key_of(const std::string& name, bool is_attribute) const;
    /// Checks it against what the name is already.
    [[nodiscard]] Form form_for(const Key& key, const std::string& name,
                                const bp::VariableForm& wanted) const;
    [[nodiscard]] Bytes claims(int rank) const;
    [[nodiscard]] Bytes judge(const std::vector<Bytes>& ranks, std::size_t step) const;

    std::string file_;
    Forms stored_;
    std::map<Key, Item> items_;
};

}  // namespace hyperslab
