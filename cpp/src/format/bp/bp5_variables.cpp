#include "format/bp/bp5_variables.hpp"

#include <algorithm>
#include <charconv>

#include "format/bp/bp5_field_name.hpp"

namespace hyperslab::bp {
namespace {

/// BitFieldCount, BitField and DataBlockSize come before the variables.
constexpr std::size_t leading_fields = 3;
/// An array of ADIOS2 2.8 has these, and may go on with stored sizes and extremes.
constexpr std::size_t flat_array_fields = 7;

bool is_array(Kind kind) { return kind != Kind::global_value && kind != Kind::local_value; }

std::vector<std::size_t> find_first_fields(const ffs::Structure& top) {
    std::vector<std::size_t> first_fields;
    for (std::size_t number = leading_fields; number < top.field_count(); ++number) {
        const std::string_view name = top.field(number).name;
        if (!is_array(kind_of_field(name)) || name.ends_with("_Dims")) {
            first_fields.push_back(number);
        }
    }
    first_fields.push_back(top.field_count());
    return first_fields;
}

/// Empty, which leaves the struct opaque, unless every member is a number that lies within it.
std::vector<Field> struct_members(const ffs::Structure& structure, std::size_t struct_bytes) {
    std::vector<Field> members;
    for (std::size_t number = 0; number < structure.field_count(); ++number) {
        const ffs::Field field = structure.field(number);
        Field member{std::string(field.name), structure.element_type(field), field.place.offset};
        member.type.swapped = swap_unit_bytes(member.type, structure.order()) != 0;
        if (const auto bracket = field.type.find('['); bracket != std::string_view::npos) {
            const std::string_view digits = field.type.substr(bracket + 1);
            member.count = 0;
            std::from_chars(digits.data(), digits.data() + digits.size(), member.count);
        }
        if (member.type == string_type || member.count == 0 || member.offset > struct_bytes ||
            member.count > (struct_bytes - member.offset) / member.type.size_bytes) {
            return {};
        }
        members.push_back(std::move(member));
    }
    return members;
}

/// From a location among the writer's segments, imagined end to end, to an offset in its subfile.
std::uint64_t subfile_offset(std::uint64_t location, std::span<const std::uint64_t> segments) {
    while (segments.size() > 1 && location >= segments[1]) {
        location -= segments[1];
        segments = segments.subspan(2);
    }
    if (location > UINT64_MAX - segments[0]) {
        throw CorruptFileError("md.0 is damaged: a block's offset overflows");
    }
    return segments[0] + location;
}

/// One of the arrays of integers that describe a writer's blocks.
class Numbers {
   public:
    Numbers(const ffs::Record& record, std::uint64_t pointer, ffs::Place place, std::uint64_t count)
        : cursor_(record.array(pointer, count, place.size_bytes)), size_bytes_(place.size_bytes) {}

    std::uint64_t next() { return ffs::read_number(cursor_, size_bytes_); }
    /// Zeros if the array is empty.
    void next(Axes& axes, std::size_t ndim) {
        const bool absent = cursor_.remaining() == 0;
        for (std::size_t axis = 0; axis < ndim; ++axis) axes[axis] = absent ? 0 : next();
    }
    [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

   private:
    Cursor cursor_;
    std::size_t size_bytes_;
};

bool visit_array(const ffs::Record& record, const Slot& slot,
                 std::span<const std::uint64_t> segments, StoredBlock& block,
                 const BlockVisitor& visitor) {
    const std::uint64_t base = slot.field.offset;
    const auto pointer = [&](const std::optional<ffs::Place>& place) {
        return place ? record.pointer(base, *place) : 0;
    };
    block.set_ndim(record.number(base, slot.ndim));
    const std::uint64_t blocks = record.number(base, slot.block_count);
    // All pointers first: the arrays lie elsewhere in the file, and together.
    const std::uint64_t shape_at = pointer(slot.shape);
    const std::uint64_t counts_at = pointer(slot.counts);
    const std::uint64_t starts_at = pointer(slot.starts);
    const std::uint64_t locations_at = pointer(slot.locations);
    const std::uint64_t sizes_at = pointer(slot.stored_sizes);
    const std::uint64_t extremes_at = pointer(slot.extremes);
    if (blocks > record.size()) {
        throw CorruptFileError(concat("md.0 is damaged: a writer claims ", blocks, " blocks"));
    }

    const std::uint64_t numbers = blocks * block.ndim;
    Numbers shape(record, shape_at, slot.shape, slot.kind == Kind::local_array ? 0 : block.ndim);
    Numbers counts(record, counts_at, slot.counts, numbers);
    Numbers starts(record, starts_at, slot.starts, slot.kind == Kind::global_array ? numbers : 0);
    Numbers locations(record, locations_at, slot.locations, blocks);
    Numbers sizes(record, sizes_at, slot.stored_sizes.value_or(ffs::Place{}),
                  slot.stored_sizes ? blocks : 0);
    const std::size_t cell_bytes = extremes_at == 0 ? 0 : slot.type.size_bytes;
    Cursor extremes = record.array(extremes_at, cell_bytes == 0 ? 0 : 2 * blocks, cell_bytes);
    const std::uint64_t no_payload = locations.size_bytes() == 4 ? UINT32_MAX : UINT64_MAX;

    shape.next(block.shape, block.ndim);
    block.expected_blocks *= blocks;
    for (std::uint64_t number = 0; number < blocks; ++number) {
        counts.next(block.count, block.ndim);
        starts.next(block.start, block.ndim);
        const std::uint64_t location = locations.next();
        block.has_payload = !slot.derived && location != no_payload;
        block.offset = block.has_payload ? subfile_offset(location, segments) : 0;
        if (slot.stored_sizes) block.stored_bytes = sizes.next();
        block.min = extremes.take(cell_bytes);
        block.max = extremes.take(cell_bytes);
        if (!visitor(block)) return false;
        block.sets_shape = false;
    }
    return true;
}

}  // namespace

VariableLayout::VariableLayout(const ffs::Descriptor& descriptor)
    : descriptor_(descriptor),
      word_count_(descriptor.top().place("BitFieldCount")),
      words_(descriptor.top().place("BitField")) {
    const std::size_t fields = descriptor.top().field_count();
    if (descriptor.version() == 1) {
        first_fields_ = find_first_fields(descriptor.top());
        bit_count_ = first_fields_.size() - 1;
    } else {
        bit_count_ = fields - std::min(fields, leading_fields);
    }
    variables_.resize(bit_count_);
}

std::vector<std::uint32_t> VariableLayout::written_bits(const ffs::Record& record) const {
    const std::uint64_t word_count = record.number(0, word_count_);
    Numbers words(record, record.pointer(0, words_), words_, word_count);
    std::vector<std::uint32_t> bits;
    for (std::uint64_t number = 0; number < word_count; ++number) {
        for (std::uint64_t word = words.next(); word != 0; word &= word - 1) {
            const std::uint64_t bit = number * 8 * words.size_bytes() +
                                      static_cast<std::uint64_t>(std::countr_zero(word));
            if (bit >= bit_count_) {
                throw CorruptFileError("md.0 is damaged: it marks a variable that mmd.0 lacks");
            }
            bits.push_back(static_cast<std::uint32_t>(bit));
        }
    }
    return bits;
}

std::string_view VariableLayout::place_nested_array(const ffs::Field& field, Slot& slot) const {
    const ffs::Structure& array = descriptor_.structure(field.type);
    slot.ndim = array.place("Dims");
    slot.block_count = array.place("BlockCount");
    slot.shape = array.place("Shape");
    slot.counts = array.place("Count");
    slot.starts = array.place("Offset");
    slot.locations = array.place("DataBlockLocation");
    slot.stored_sizes = array.find("DataBlockSize");
    slot.extremes = array.find("MinMax");
    return field.name;
}

std::string_view VariableLayout::place_flat_array(std::size_t bit, Slot& slot) const {
    const ffs::Structure& top = descriptor_.top();
    const std::size_t first = first_fields_[bit];
    slot.field = {};
    slot.ndim = top.field(first).place;
    slot.block_count = top.field(first + 1).place;
    slot.shape = top.field(first + 3).place;
    slot.counts = top.field(first + 4).place;
    slot.starts = top.field(first + 5).place;
    slot.locations = top.field(first + 6).place;
    for (std::size_t extra = first + flat_array_fields; extra < first_fields_[bit + 1]; ++extra) {
        const ffs::Field field = top.field(extra);
        if (field.name.ends_with("_DataLengths")) slot.stored_sizes = field.place;
        if (field.name.ends_with("_MinMax")) slot.extremes = field.place;
    }
    const std::string_view named = top.field(first + 4).name;
    slot.kind = kind_of_field(named);
    return named.substr(0, named.rfind("_Count"));
}

Id VariableLayout::variable(std::size_t bit, const Header& header,
                            const ffs::Descriptors& descriptors, Contents& contents) {
    if (variables_[bit]) return *variables_[bit];
    const ffs::Structure& top = descriptor_.top();
    const bool flat = !first_fields_.empty();
    const ffs::Field field = top.field(flat ? first_fields_[bit] : leading_fields + bit);
    Slot slot;
    slot.bit = bit;
    slot.kind = kind_of_field(field.name);
    slot.field = field.place;
    std::string_view name;
    if (is_array(slot.kind)) {
        const TypedName typed =
            parse_typed_name(flat ? place_flat_array(bit, slot) : place_nested_array(field, slot));
        name = typed.name;
        slot.type = bp5_type(typed.code, typed.size_bytes, header.order);
        slot.derived = typed.derived;
        slot.has_statistics = slot.extremes.has_value();
        if (!bp5_has_extremes(typed.code)) slot.extremes.reset();
        if (slot.stored_sizes) {
            slot.filter = operator_filter(header, std::string(typed.operator_name),
                                          top.pointer_bytes(), header.column_major);
        }
        if (const ffs::Descriptor* members = descriptors.find(typed.struct_id)) {
            slot.members = struct_members(members->top(), slot.type.size_bytes);
        }
    } else {
        name = without_prefix(field.name);
        slot.type = top.element_type(field);
    }
    const Id id = contents.variable_id(name);
    slots_.emplace(id, std::move(slot));
    variables_[bit] = id;
    return id;
}

const Slot* VariableLayout::slot(Id variable, std::span<const std::uint32_t> bits) const {
    for (auto [found, end] = slots_.equal_range(variable); found != end; ++found) {
        if (std::ranges::binary_search(bits, found->second.bit)) return &found->second;
    }
    return nullptr;
}

bool visit_slot(const ffs::Record& record, const Slot& slot,
                std::span<const std::uint64_t> segments, StoredBlock& block,
                const BlockVisitor& visitor) {
    block.kind = slot.kind;
    block.type = slot.type;
    block.members = &slot.members;
    block.has_statistics = slot.has_statistics;
    block.filter = slot.filter ? &*slot.filter : nullptr;
    if (is_array(slot.kind)) return visit_array(record, slot, segments, block, visitor);
    block.value = slot.type == string_type
                      ? std::as_bytes(std::span(record.string(0, slot.field)))
                      : record.bytes(slot.field.offset, 1, slot.type.size_bytes);
    return visitor(block);
}

}  // namespace hyperslab::bp
