// FFS, the self-describing encoding of BP5's records. Descriptor versions 1 and 2.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/bp/metadata_file.hpp"
#include "hyperslab/data_type.hpp"
#include "system/cursor.hpp"

namespace hyperslab::bp::ffs {

inline constexpr std::size_t id_bytes = 12;

/// Where a field is in its structure, and the size of one of its elements.
struct Place {
    std::uint32_t offset = 0;
    std::uint32_t size_bytes = 0;
};

struct Field {
    std::string_view name;
    std::string_view type;
    Place place;
};

/// The description of a structure. It borrows from its descriptor, and decodes fields on demand.
class Structure {
   public:
    explicit Structure(BytesView bytes);

    [[nodiscard]] std::string_view name() const { return name_; }
    [[nodiscard]] std::endian order() const { return order_; }
    [[nodiscard]] std::size_t pointer_bytes() const { return pointer_bytes_; }
    [[nodiscard]] std::size_t field_count() const { return field_count_; }
    [[nodiscard]] Field field(std::size_t number) const;
    [[nodiscard]] std::optional<Place> find(std::string_view name) const;
    /// Throws CorruptFileError if there is no such field.
    [[nodiscard]] Place place(std::string_view name) const;
    /// The type of the field's elements; opaque for a structure that is not a complex number.
    [[nodiscard]] DataType element_type(const Field& field) const;

   private:
    [[nodiscard]] std::string_view text_at(std::size_t offset) const;

    BytesView bytes_;
    std::endian order_;
    std::string_view name_;
    std::size_t field_count_;
    std::size_t pointer_bytes_;
    std::size_t table_offset_;
};

/// The layout of one kind of record.
class Descriptor {
   public:
    explicit Descriptor(BytesView bytes);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    [[nodiscard]] int version() const { return version_; }
    /// The structure of the record itself.
    [[nodiscard]] const Structure& top() const { return structures_.front(); }
    /// Throws CorruptFileError if there is no such structure.
    [[nodiscard]] const Structure& structure(std::string_view name) const;
    [[nodiscard]] std::size_t body_offset() const { return body_offset_; }

   private:
    Bytes bytes_;
    int version_;
    std::vector<Structure> structures_;
    std::size_t body_offset_ = 16;
};

/// The contents of mmd.0. References to descriptors stay valid as it grows.
class Descriptors {
   public:
    /// Adds the complete entries that earlier calls have not seen.
    void scan(BytesView file, std::endian order);
    /// Null if there is none with this id.
    [[nodiscard]] const Descriptor* find(std::string_view id) const;
    /// The descriptor of the record at this offset. Throws CutShortError if there is none.
    [[nodiscard]] const Descriptor& of_record(Excerpt& excerpt, std::uint64_t offset) const;

   private:
    std::map<std::string, Descriptor, std::less<>> by_id_;
    std::size_t scanned_bytes_ = 0;
};

/// An unsigned number of 1, 2, 4 or 8 bytes.
inline std::uint64_t read_number(Cursor& cursor, std::size_t size_bytes) {
    if (size_bytes == 8) return cursor.u64();
    if (size_bytes == 4) return cursor.u32();
    if (size_bytes == 2) return cursor.u16();
    if (size_bytes == 1) return cursor.u8();
    throw CorruptFileError(concat("mmd.0 is damaged: an integer has ", size_bytes, " bytes"));
}

/// One encoded record. A `base` is the offset of a structure in its body.
class Record {
   public:
    Record(const Descriptor& descriptor, Excerpt& excerpt, std::uint64_t offset,
           std::uint64_t size_bytes);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// `count` elements from this offset in the body.
    [[nodiscard]] BytesView bytes(std::uint64_t offset, std::uint64_t count,
                                  std::uint64_t element_bytes) const;
    [[nodiscard]] std::uint64_t number(std::uint64_t base, Place place) const;
    /// The offset that a string or array field points to; 0 if it is absent or empty.
    [[nodiscard]] std::uint64_t pointer(std::uint64_t base, Place place) const;
    /// The elements that `pointer` leads to. Throws CorruptFileError if it is 0, unless `count` is.
    [[nodiscard]] Cursor array(std::uint64_t pointer, std::uint64_t count,
                               std::uint64_t element_bytes) const;
    [[nodiscard]] std::string_view string(std::uint64_t base, Place place) const;

   private:
    const Structure& top_;
    Excerpt& excerpt_;
    std::uint64_t offset_;
    std::uint64_t size_;
};

/// The next id and descriptor of mmd.0. Empty if they are cut short.
std::optional<std::pair<std::string_view, BytesView>> read_entry(Cursor& file);

}  // namespace hyperslab::bp::ffs
