// The registry of formats, and the catalogue of a file in any of them.
#include <mutex>
#include <set>

#include "convert.hpp"
#include "format/registry.hpp"
#include "stored_types.hpp"
#include "system/threads.hpp"

namespace hyperslab::bindings {
namespace {

using namespace pybind11::literals;

/// NotImplemented if only the format's own library gives the value, and the type if there is none.
py::object to_attribute(const Cells& cells) {
    if (!cells.type || cells.type->declined)
        return py::reinterpret_borrow<py::object>(Py_NotImplemented);
    if (!cells.shape) return to_dtype(cells.type);
    py::array array = to_array(cells, *cells.shape, true);
    return array.ndim() > 0 ? py::object(array) : array[py::tuple()];
}

py::object to_attribute(const AttributeValue& value) {
    if (value.cells) return to_attribute(*value.cells);
    if (value.type.kind == DataType::Kind::text) {
        const py::module_ numpy = py::module_::import("numpy");
        py::list strings;
        for (const std::string& text : value.strings) strings.append(py::bytes(text));
        if (value.is_array) return numpy.attr("array")(strings, "S");
        return numpy.attr("bytes_")(strings[0]);
    }
    const auto count = static_cast<py::ssize_t>(value.numbers.size() / value.type.size_bytes);
    const py::array numbers(to_dtype(value.type), {count}, {}, value.numbers.data());
    return value.is_array ? py::object(numbers) : numbers[py::int_(0)];
}

py::dtype record_dtype(const Description& description) {
    py::list names;
    py::list formats;
    py::list offsets;
    std::set<std::string> seen;
    for (const Field& field : description.fields) {
        if (!seen.insert(field.name).second) return to_dtype(description.type);
        names.append(to_str(field.name));
        const py::object type = to_dtype(field.type);
        formats.append(field.count > 1 ? py::make_tuple(type, field.count) : type);
        offsets.append(field.offset);
    }
    return {names, formats, offsets, static_cast<py::ssize_t>(description.type.size_bytes)};
}

py::dtype type_of(const Description& description) {
    if (description.stored_type) return to_dtype(description.stored_type);
    if (!description.fields.empty()) return record_dtype(description);
    if (description.strings) {
        // What h5py has for them.
        const py::dict metadata("vlen"_a = py::type::of(py::bytes()));
        return py::module_::import("numpy").attr("dtype")("O", "metadata"_a = metadata);
    }
    if (description.numpy_type.empty()) return to_dtype(description.type);
    if (description.numpy_type == "'|O'") return py::dtype("O");
    return to_dtype(description.numpy_type, description.type.size_bytes);
}

/// Whether a read of the table gives an array of this type.
bool is_as_stored(const Description& description, const py::dtype& dtype) {
    if (const StoredTypePtr& type = description.stored_type) {
        return !type->needs_conversion && type->kind != StoredType::Kind::array;
    }
    return dtype.itemsize() > 0 && !holds_objects(dtype);
}

py::object to_link(const Link& link) {
    return py::make_tuple(static_cast<int>(link.kind), to_str(link.file), to_str(link.path),
                          to_str(link.rest),
                          link.found ? py::object(to_str(*link.found)) : py::none());
}

py::tuple to_options(const StorageOptions& options) {
    py::list filters;
    for (const auto& [number, values, name] : options.filters) {
        filters.append(py::make_tuple(number, values));
    }
    py::list external;
    for (const auto& [name, offset, size_bytes] : options.external) {
        external.append(py::make_tuple(to_str(name), offset, size_bytes));
    }
    return py::make_tuple(options.limits, filters, to_bytes(options.fill_value), external,
                          options.is_virtual);
}

class BoundCatalog {
   public:
    BoundCatalog(std::shared_ptr<Storage> storage, const std::string& format, py::handle path,
                 int threads, bool reads_unfinished)
        : storage_(std::move(storage)),
          catalog_(
              format_named(format).open({storage_, from_str(path), threads, reads_unfinished})) {}

    BoundCatalog(std::shared_ptr<Storage> storage, std::unique_ptr<Catalog> catalog)
        : storage_(std::move(storage)), catalog_(std::move(catalog)) {}

    /// For a catalogue that is not thread-safe the GIL would be lock enough, if a file system in
    /// Python did not give it up. `work` makes no Python object, so with local files no other
    /// thread runs, or forks, while the mutex is held.
    template <class Work>
    auto locked(const Work& work) {
        if (catalog_->is_thread_safe()) return without_gil([&] { return work(*catalog_); });
        std::unique_lock lock(mutex_, std::try_to_lock);
        if (!lock) without_gil([&] { lock.lock(); });
        return work(*catalog_);
    }

    py::bytes load(bool for_others) {
        return to_bytes(without_gil([&] { return catalog_->load(for_others); }));
    }

    py::object find(py::handle path, StepView view) {
        const std::string name = from_str(path);
        const std::optional<Entry> entry =
            locked([&](Catalog& catalog) { return catalog.find(name, view); });
        if (!entry) return py::none();
        return py::make_tuple(
            static_cast<int>(entry->kind), entry->id, entry->step,
            entry->link ? to_link(*entry->link) : py::none(),
            entry->description ? to_python(*entry->description, name, entry->table) : py::none());
    }

    py::object describe(std::uint64_t id, Step step, py::handle path) {
        return to_python(locked([&](Catalog& catalog) { return catalog.describe(id, step); }),
                         from_str(path));
    }

    TableHandle table(std::uint64_t id, StepView step, py::handle path, const py::bytes& index) {
        const std::string name = from_str(path);
        const BytesView bytes = view_of(index);
        return to_handle(locked(
            [&](Catalog& catalog) { return catalog.table(id, step.value_or(0), name, bytes); }));
    }

    /// It takes the memory of `stored` if it can.
    py::array convert(std::uint64_t id, py::array stored) {
        const StoredTypePtr type =
            locked([&](Catalog& catalog) { return catalog.convert(id, {}).type; });
        if (!type) throw py::value_error("these cells cannot be converted");
        const BytesView bytes = dense_cells(stored, stored.size(), type->stored.size_bytes);
        const Extents shape(stored.shape(), stored.shape() + stored.ndim());
        if (type->varies) {
            const Cells cells =
                locked([&](Catalog& catalog) { return catalog.convert(id, bytes); });
            return to_array(cells, shape, false);
        }
        auto* const data = static_cast<std::byte*>(stored.mutable_data());
        without_gil([&] { convert_fixed(*type, {data, bytes.size()}); });
        return py::module_::import("numpy").attr("ndarray")(to_tuple(shape), to_dtype(type),
                                                            stored);
    }

   private:
    [[nodiscard]] py::object to_python(const Description& description, const std::string& path,
                                       const TablePtr& table = nullptr) const {
        const py::dtype type = with_context([&] { return concat(storage_->name(), ": /", path); },
                                            [&] { return type_of(description); });
        return py::make_tuple(
            description.local ? py::object(py::none()) : to_tuple(description.shape), type,
            to_tuple(description.chunks), description.compression, description.has_storage,
            description.declares_fill, description.has_index, is_as_stored(description, type),
            to_handle(table));
    }

    std::shared_ptr<Storage> storage_;
    std::unique_ptr<Catalog> catalog_;
    std::recursive_mutex mutex_;
};

/// For a method whose arguments and result pybind11 converts by itself.
template <class Result, class... Arguments>
auto under_lock(Result (Catalog::*method)(Arguments...)) {
    return [method](BoundCatalog& self, Arguments... arguments) {
        return self.locked([&](Catalog& catalog) { return (catalog.*method)(arguments...); });
    };
}

void bind_names(py::class_<BoundCatalog>& bound) {
    bound.def("find", &BoundCatalog::find)
        .def("kind",
             [](BoundCatalog& self, py::handle path, StepView view) {
                 const std::string name = from_str(path);
                 const auto kind =
                     self.locked([&](Catalog& catalog) { return catalog.kind(name, view); });
                 return kind ? std::optional(static_cast<int>(*kind)) : std::nullopt;
             })
        .def("link",
             [](BoundCatalog& self, py::handle path, StepView view) {
                 const std::string name = from_str(path);
                 const auto link =
                     self.locked([&](Catalog& catalog) { return catalog.link(name, view); });
                 return link ? to_link(*link) : py::none();
             })
        .def("scales",
             [](BoundCatalog& self, py::handle path) {
                 const std::string name = from_str(path);
                 py::list axes;
                 for (const auto& paths :
                      self.locked([&](Catalog& catalog) { return catalog.scales(name); })) {
                     py::list own;
                     for (const std::string& each : paths) own.append(to_str(each));
                     axes.append(own);
                 }
                 return axes;
             })
        .def("count",
             [](BoundCatalog& self, py::handle path, bool of_attributes) {
                 const std::string name = from_str(path);
                 return self.locked([&](Catalog& catalog) {
                     return of_attributes ? catalog.attribute_count(name)
                                          : catalog.member_count(name);
                 });
             })
        .def("members",
             [](BoundCatalog& self, py::handle path, StepView view) {
                 const std::string group = from_str(path);
                 py::list names;
                 for (const std::string& name :
                      self.locked([&](Catalog& catalog) { return catalog.members(group, view); })) {
                     names.append(to_str(name));
                 }
                 return names;
             })
        .def("attributes",
             [](BoundCatalog& self, py::handle path, StepView view) {
                 const std::string owner = from_str(path);
                 py::dict values;
                 for (const auto& [name, value] : self.locked(
                          [&](Catalog& catalog) { return catalog.attributes(owner, view); })) {
                     values[to_str(name)] = to_attribute(value);
                 }
                 return values;
             })
        .def("spans",
             [](BoundCatalog& self) {
                 py::list spans;
                 for (const auto& [path, first, last] : under_lock (&Catalog::spans)(self)) {
                     spans.append(py::make_tuple(to_str(path), first, last));
                 }
                 return spans;
             })
        .def("comment",
             [](BoundCatalog& self) { return py::bytes(under_lock(&Catalog::comment)(self)); })
        .def("attribute", [](BoundCatalog& self, py::handle path, py::handle name, StepView view) {
            const std::string owner = from_str(path);
            const std::string own_name = from_str(name);
            const auto value = self.locked(
                [&](Catalog& catalog) { return catalog.attribute(owner, own_name, view); });
            return value ? to_attribute(*value) : py::none();
        });
}

void bind_datasets(py::class_<BoundCatalog>& bound) {
    bound.def("later_steps", under_lock(&Catalog::later_steps))
        .def("blocks_per_stored_step", under_lock(&Catalog::blocks_per_stored_step))
        .def("describe", &BoundCatalog::describe)
        .def("table", &BoundCatalog::table)
        .def("convert", &BoundCatalog::convert)
        .def("storage_options",
             [](BoundCatalog& self, std::uint64_t id) {
                 return to_options(under_lock(&Catalog::storage_options)(self, id));
             })
        .def("tables",
             [](BoundCatalog& self, std::uint64_t id, const std::vector<Step>& steps,
                py::handle path) {
                 const std::string name = from_str(path);
                 return self.locked([&](Catalog& catalog) {
                     std::vector<TableHandle> tables;
                     tables.reserve(steps.size());
                     for (const Step step : steps)
                         tables.push_back(to_handle(catalog.table(id, step, name, {})));
                     return tables;
                 });
             })
        .def("all_blocks",
             [](BoundCatalog& self, std::uint64_t id, Step step, py::handle path) {
                 const std::string name = from_str(path);
                 return to_handle(self.locked(
                     [&](Catalog& catalog) { return catalog.all_blocks(id, step, name); }));
             })
        .def("read_index",
             [](BoundCatalog& self, std::uint64_t id) {
                 return to_bytes(under_lock(&Catalog::read_index)(self, id));
             })
        .def("stored_name", [](BoundCatalog& self, std::uint64_t id) {
            return to_str(under_lock(&Catalog::stored_name)(self, id));
        });
}

/// Per file its format, its path and its loaded catalogue. None stands for any failure, which
/// opening the file by itself then tells.
py::list open_catalogs(const std::vector<std::shared_ptr<Storage>>& storages,
                       const std::vector<py::str>& given, int threads) {
    std::vector<Detected> found(storages.size());
    for (std::size_t i = 0; i < found.size(); ++i) found[i].path = from_str(given.at(i));
    std::vector<std::unique_ptr<Catalog>> catalogs(found.size());
    without_gil([&] {
        parallel_for(found.size(), threads, [&](std::size_t i) {
            try {
                found[i] = detect(*storages[i], found[i].path);
                auto catalog = found[i].format->open({storages[i], found[i].path, 1});
                catalog->refresh(catalog->load(false));
                catalogs[i] = std::move(catalog);
            } catch (const Error&) {
                catalogs[i] = nullptr;
            }
        });
    });
    py::list opened;
    for (std::size_t i = 0; i < found.size(); ++i) {
        opened.append(catalogs[i]
                          ? py::object(py::make_tuple(found[i].format->name, to_str(found[i].path),
                                                      std::make_unique<BoundCatalog>(
                                                          storages[i], std::move(catalogs[i]))))
                          : py::none());
    }
    return opened;
}

}  // namespace

void bind_catalog(py::module_ core) {
    core.def("formats", [] {
        py::list rows;
        for (const Format& format : formats())
            rows.append(py::make_tuple(format.name, format.suffixes, format.has_steps));
        return rows;
    });
    core.def("detect", [](Storage& storage, py::handle path, const std::string& hint) {
        const std::string given = from_str(path);
        const Detected found = without_gil([&] { return detect(storage, given, hint); });
        return py::make_tuple(found.format->name, to_str(found.path));
    });

    core.def("open_catalogs", open_catalogs);

    py::class_<BoundCatalog> bound(core, "Catalog");
    bound.def(py::init<std::shared_ptr<Storage>, const std::string&, py::handle, int, bool>())
        .def("load", &BoundCatalog::load)
        .def("refresh",
             [](BoundCatalog& self, const py::bytes& loaded) {
                 under_lock (&Catalog::refresh)(self, view_of(loaded));
             })
        .def("close", under_lock(&Catalog::close))
        .def("status", [](BoundCatalog& self) {
            const Status status = self.locked([](Catalog& catalog) { return catalog.status(); });
            return py::make_tuple(status.format, status.step_count, status.writer_active,
                                  status.live, to_str(status.damage));
        });
    bind_names(bound);
    bind_datasets(bound);
}

}  // namespace hyperslab::bindings
