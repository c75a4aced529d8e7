// BP5's variable record: what one writer put in one step.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "format/bp/contents.hpp"
#include "format/bp/ffs.hpp"
#include "format/bp/header.hpp"
#include "format/bp/stored_block.hpp"

namespace hyperslab::bp {

/// Where a record describes one variable.
struct Slot {
    std::size_t bit = 0;
    Kind kind = Kind::global_value;
    DataType type;
    std::vector<Field> members;
    bool derived = false;
    std::optional<Filter> filter;

    /// The value itself, or the structure that the other places are in.
    ffs::Place field;
    ffs::Place ndim, block_count, shape, counts, starts, locations;
    std::optional<ffs::Place> stored_sizes, extremes;
    /// Even if they mean nothing for its type.
    bool has_statistics = false;
};

/// The slots of the records that share one descriptor. A slot is decoded when a record first uses
/// it: descriptors list every variable that their writer ever had.
class VariableLayout {
   public:
    explicit VariableLayout(const ffs::Descriptor& descriptor);

    [[nodiscard]] const ffs::Descriptor& descriptor() const { return descriptor_; }
    /// The numbers of the bits that the record has set, rising.
    [[nodiscard]] std::vector<std::uint32_t> written_bits(const ffs::Record& record) const;
    /// The variable that a bit stands for, which is added to the contents if it is new.
    Id variable(std::size_t bit, const Header& header, const ffs::Descriptors& descriptors,
                Contents& contents);
    /// Null unless the variable is among the bits of a record. A writer that defines a name anew
    /// gets a second slot for it.
    [[nodiscard]] const Slot* slot(Id variable, std::span<const std::uint32_t> bits) const;

   private:
    /// Both fill in the slot of an array, and return the field name that has its type.
    std::string_view place_nested_array(const ffs::Field& field, Slot& slot) const;
    std::string_view place_flat_array(std::size_t bit, Slot& slot) const;

    const ffs::Descriptor& descriptor_;
    ffs::Place word_count_, words_;
    std::size_t bit_count_ = 0;
    /// For ADIOS2 2.8, whose arrays take several fields: each bit's first field, then the end.
    std::vector<std::size_t> first_fields_;
    std::vector<std::optional<Id>> variables_;
    std::unordered_multimap<Id, Slot> slots_;
};

/// Shows the blocks of one slot, and returns false if the visitor did. `block` comes with what the
/// record does not tell. `segments` are the writer's numbers from the step's record in md.idx.
bool visit_slot(const ffs::Record& record, const Slot& slot,
                std::span<const std::uint64_t> segments, StoredBlock& block,
                const BlockVisitor& visitor);

}  // namespace hyperslab::bp
