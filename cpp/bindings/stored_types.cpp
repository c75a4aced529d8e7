#include "stored_types.hpp"

#include <cstring>
#include <unordered_map>

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

struct NumpyType {
    StoredTypePtr stored;
    py::dtype dtype{};
    /// The room that HDF5 gives it in a record, where a sequence takes two pointers' worth.
    std::size_t room_bytes = 0;
    /// The base, or the members.
    std::vector<NumpyType> parts{};
    std::vector<std::size_t> offsets{};
};

py::dtype with_metadata(const py::object& type, const py::dict& metadata) {
    return py::module_::import("numpy").attr("dtype")(type, "metadata"_a = metadata);
}

py::dtype plain_dtype(const StoredType& type) {
    constexpr std::string_view numpy_tag = "NUMPY:";
    py::dtype dtype = to_dtype(type.stored);
    if (type.stored.kind == DataType::Kind::text) {
        return with_metadata(dtype, py::dict("h5py_encoding"_a = type.is_utf8 ? "utf-8" : "ascii"));
    }
    if (!type.tag.starts_with(numpy_tag)) return dtype;
    try {
        const py::dtype named = with_metadata(to_str(type.tag.substr(numpy_tag.size())),
                                              py::dict("h5py_opaque"_a = true));
        // `from_dtype` refuses what would make pointers of the file's bytes.
        return from_dtype(named).size_bytes == type.stored.size_bytes ? named : dtype;
    } catch (const py::type_error&) {
        return dtype;
    } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_Exception)) throw;
        return dtype;
    }
}

py::dtype enum_dtype(const StoredType& type) {
    const py::dtype base = to_dtype(type.stored);
    const py::list values =
        py::array(base, {std::ssize(type.members)}, {}, type.values.data()).attr("tolist")();
    py::dict names;
    for (std::size_t i = 0; i < type.members.size(); ++i) {
        names[to_str(type.members[i].name)] = values[i];
    }
    return with_metadata(base, py::dict("enum"_a = names));
}

NumpyType numpy_type_of(const StoredTypePtr& stored) {
    using enum StoredType::Kind;
    NumpyType type{.stored = stored, .room_bytes = stored->stored.size_bytes};
    if (stored->kind == array || stored->kind == sequence) {
        type.parts.push_back(numpy_type_of(stored->base));
    }
    if (stored->kind == array) {
        const NumpyType& base = type.parts[0];
        type.dtype = py::dtype::from_args(py::make_tuple(base.dtype, to_tuple(stored->shape)));
        type.room_bytes = cell_count(stored->shape) * base.room_bytes;
    } else if (stored->kind == string || stored->kind == sequence) {
        const py::handle text =
            py::type::handle_of(stored->is_utf8 ? py::object(py::str()) : py::object(py::bytes()));
        const py::handle base = stored->kind == string ? text : type.parts[0].dtype;
        type.dtype = with_metadata(py::str("O"), py::dict("vlen"_a = base));
        type.room_bytes = (stored->kind == string ? 1 : 2) * sizeof(void*);
    } else if (stored->kind == record) {
        py::list names;
        py::list formats;
        for (const StoredType::Member& member : stored->members) {
            // Each member moves by as much as those before it have grown.
            type.offsets.push_back(member.offset + type.room_bytes - stored->stored.size_bytes);
            const NumpyType& part = type.parts.emplace_back(numpy_type_of(member.type));
            type.room_bytes += part.room_bytes - member.type->stored.size_bytes;
            names.append(to_str(member.name));
            formats.append(part.dtype);
        }
        type.dtype = {names, formats, py::cast(type.offsets),
                      static_cast<py::ssize_t>(type.room_bytes)};
    } else {
        type.dtype = stored->kind == enumeration ? enum_dtype(*stored) : plain_dtype(*stored);
    }
    return type;
}

std::shared_ptr<const NumpyType> known_type(const StoredTypePtr& stored) {
    constexpr std::size_t max_known = 256;
    // Never freed: it outlives Python.
    static auto& known = *new std::unordered_map<const StoredType*, std::shared_ptr<NumpyType>>;
    if (const auto found = known.find(stored.get()); found != known.end()) return found->second;
    try {
        const auto type = std::make_shared<NumpyType>(numpy_type_of(stored));
        if (known.size() == max_known) known.clear();
        return known[stored.get()] = type;
    } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
        throw UnsupportedError(
            concat("NumPy has no such type: ", from_str(py::str(error.value()))));
    }
}

class ArrayMaker {
   public:
    explicit ArrayMaker(const Cells& cells) : cells_(cells) {}

    py::array make(const NumpyType& type, ExtentsView shape, BytesView stored, bool decodes) {
        // NumPy clears an array that can hold objects.
        py::array array = empty_array(type.dtype, shape.data(), static_cast<int>(shape.size()));
        fill(type, stored, static_cast<std::byte*>(array.mutable_data()), decodes);
        return array;
    }

   private:
    void fill(const NumpyType& type, BytesView stored, std::byte* out, bool decodes) {
        if (!type.stored->varies) return void(std::ranges::copy(stored, out));
        const std::size_t stored_bytes = type.stored->stored.size_bytes;
        const py::ssize_t cell_bytes = type.dtype.itemsize();
        for (; !stored.empty(); stored = stored.subspan(stored_bytes), out += cell_bytes) {
            if (type.stored->kind == StoredType::Kind::array) {
                fill(type.parts[0], stored.first(stored_bytes), out, decodes);
            } else if (type.stored->kind == StoredType::Kind::record) {
                for (std::size_t i = 0; i < type.parts.size(); ++i) {
                    const StoredType::Member& member = type.stored->members[i];
                    fill(type.parts[i],
                         stored.subspan(member.offset, member.type->stored.size_bytes),
                         out + type.offsets[i], false);
                }
            } else {
                PyObject* object = object_of(type, stored.data(), decodes).release().ptr();
                std::memcpy(out, static_cast<const void*>(&object), sizeof(PyObject*));
            }
        }
    }

    py::object object_of(const NumpyType& type, const std::byte* cell, bool decodes) {
        const std::size_t place = Cells::place_of_part(cell);
        const BytesView part = cells_.parts[place];
        const bool is_text = type.stored->kind == StoredType::Kind::string;
        const bool may_be_shared = Cells::may_be_shared(*type.stored, part.size());
        if (may_be_shared && shared_.contains(place)) return shared_[place];
        py::object object;
        if (is_text) {
            const std::string_view text = cells_.text(*type.stored, cell);
            object = decodes ? py::object(to_str(text)) : py::bytes(text.data(), text.size());
        } else {
            const Index count =
                std::ssize(part) / static_cast<Index>(type.stored->base->stored.size_bytes);
            object = make(type.parts[0], {&count, 1}, part, false);
        }
        if (may_be_shared) shared_[place] = object;
        return object;
    }

    const Cells& cells_;
    std::unordered_map<std::size_t, py::object> shared_;
};

bool is_plain_number(const StoredType& type) {
    return type.kind == StoredType::Kind::plain && type.stored.kind != DataType::Kind::text &&
           type.stored.kind != DataType::Kind::opaque;
}

}  // namespace

py::dtype to_dtype(const StoredTypePtr& type) {
    return is_plain_number(*type) ? to_dtype(type->stored) : known_type(type)->dtype;
}

py::array to_array(const Cells& cells, ExtentsView shape, bool decodes) {
    ArrayMaker maker(cells);
    if (is_plain_number(*cells.type)) {
        return maker.make({cells.type, to_dtype(cells.type->stored)}, shape, cells.bytes, decodes);
    }
    return maker.make(*known_type(cells.type), shape, cells.bytes, decodes);
}

}  // namespace hyperslab::bindings
