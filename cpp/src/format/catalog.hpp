// All that a format yields: names, attributes, steps and block tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/stored_type.hpp"
#include "index/block_table.hpp"

namespace hyperslab {

using Step = std::uint32_t;
/// One step, or none for the union of all steps, where each name shows the first that holds it.
using StepView = std::optional<Step>;

struct AttributeValue {
    DataType type;
    bool is_array = false;
    /// In this machine's byte order. Empty for strings.
    Bytes numbers{};
    std::vector<std::string> strings{};
    /// In place of the last three, where the format has more types and shapes. Without a type if
    /// the value cannot be read, and `Catalog::attribute` then says why.
    std::shared_ptr<const Cells> cells{};

    bool operator==(const AttributeValue&) const = default;
};

/// One field of a record: `count` cells in a row.
struct Field {
    std::string name;
    DataType type;
    std::size_t offset = 0;
    std::size_t count = 1;
};

/// A dataset in one step.
struct Description {
    DataType type;
    // At most one of the next four says more about the type.
    /// The cells are strings of varying length, which a table pads to the longest.
    bool strings = false;
    std::vector<Field> fields{};
    /// NumPy's description of it, as a Python literal.
    std::string numpy_type{};
    StoredTypePtr stored_type{};

    /// Zeros if it is `local`, which is as for a table.
    Extents shape{};
    bool local = false;
    /// Both are empty unless the dataset declares them for all its blocks.
    Extents chunks{};
    std::string compression{};
    /// Its blocks must be looked up, and one rank can `read_index` for all.
    bool has_index = false;
    bool has_storage = true;
    bool declares_fill = false;
};

/// What a writer has chosen for a dataset, in a format that records it.
struct StorageOptions {
    struct Filter {
        std::uint32_t number = 0;
        std::vector<std::uint64_t> values;
        std::string name;
    };
    struct ExternalFile {
        std::string name;
        std::uint64_t offset;
        std::uint64_t size_bytes;
    };

    /// How far each axis may grow, where UINT64_MAX is no limit. Empty if none may.
    std::vector<std::uint64_t> limits;
    std::vector<Filter> filters;
    /// One stored cell, or empty.
    Bytes fill_value;
    std::vector<ExternalFile> external;
    bool is_virtual = false;
};

/// The most soft and external links that one path may pass, as in HDF5.
inline constexpr int max_links = 16;

/// What a name in a group stands for.
struct Link {
    enum class Kind : std::uint8_t { hard, soft, external, declined };

    Kind kind = Kind::hard;
    std::string file{};
    std::string path{};
    /// What is left of a path that passes the link.
    std::string rest{};
    /// Where `file` is, if it has been looked for and found.
    std::optional<std::string> found{};
};

/// What a path leads to.
struct Entry {
    /// The catalogue may decline an object, which the format's own library must then read.
    enum class Kind : std::uint8_t { group, dataset, declined, elsewhere };

    Kind kind = Kind::group;
    /// The same in all steps, and for all paths to one object. 0 for a group that can have only
    /// one.
    std::uint64_t id = 0;
    /// The one that the view shows of a dataset, if the format has steps.
    StepView step{};
    /// Of a path that leads `elsewhere`.
    std::shared_ptr<const Link> link{};
    /// What `describe` gives, if finding the dataset has shown that already.
    std::optional<Description> description{};
    /// Likewise what `table` gives.
    TablePtr table{};
};

struct Status {
    /// The format's name, with its version if it has several: "bp5".
    std::string format;
    /// Finished steps.
    Step step_count = 1;
    /// The file is marked as unfinished.
    bool writer_active = false;
    /// Its writer lets others read while it changes what is there.
    bool live = false;
    /// Why the steps after the last cannot be read; empty if nothing is wrong.
    std::string damage{};
};

/// Paths are relative to the root, which is "", and have no empty parts. Damage throws
/// CorruptFileError or UnsupportedError with the file's name.
class Catalog {
   public:
    Catalog() = default;
    Catalog(const Catalog&) = delete;
    Catalog& operator=(const Catalog&) = delete;
    virtual ~Catalog() = default;

    /// Reads the metadata as it is now, for `refresh` to take up. Other calls may run meanwhile. If
    /// it is `for_others`, it returns what another process needs so as not to read it again.
    virtual Bytes load(bool for_others) = 0;
    /// Takes up what `load` has read here, or else what it returned elsewhere. A new catalogue is
    /// of no use until then. Ids and tables stay valid.
    virtual void refresh(BytesView loaded) = 0;
    /// Frees the metadata.
    virtual void close() {}
    [[nodiscard]] virtual Status status() const = 0;
    /// If not, its callers take turns.
    [[nodiscard]] virtual bool is_thread_safe() const { return false; }

    virtual std::optional<Entry> find(std::string_view path, StepView view) = 0;
    /// As `find`, but it may succeed where the object itself is damaged.
    virtual std::optional<Entry::Kind> kind(std::string_view path, StepView view) {
        const std::optional<Entry> entry = find(path, view);
        return entry ? std::optional(entry->kind) : std::nullopt;
    }
    /// The last link of a path, even if it leads nowhere.
    virtual std::optional<Link> link(std::string_view path, StepView view) {
        return kind(path, view) ? std::optional(Link{}) : std::nullopt;
    }
    /// Of a group. What lies below a dataset is listed beside it, as "dataset/name".
    virtual std::vector<std::string> members(std::string_view path, StepView view) = 0;

    using Attributes = std::vector<std::pair<std::string, AttributeValue>>;
    virtual Attributes attributes(std::string_view /*path*/, StepView /*view*/) { return {}; }
    virtual std::optional<AttributeValue> attribute(std::string_view /*path*/,
                                                    std::string_view /*name*/, StepView /*view*/) {
        return std::nullopt;
    }

    /// Outside these steps, an object has no cells and no new attributes.
    struct Span {
        std::string path;
        Step first;
        Step last;
    };
    /// So that a copy of each step need not look at all that earlier ones have left behind. Empty
    /// if it must, as it does where names lie below a dataset.
    virtual std::vector<Span> spans() { return {}; }

    /// Free text about the whole file, where the format has a place for it.
    virtual std::string comment() { return {}; }

    // In the union of all steps. A format may know these without a listing.
    virtual std::size_t member_count(std::string_view path) { return members(path, {}).size(); }
    virtual std::size_t attribute_count(std::string_view path) {
        return attributes(path, {}).size();
    }

    /// For each axis of a dataset that has dimension scales, their paths.
    virtual std::vector<std::vector<std::string>> scales(std::string_view /*path*/) { return {}; }

    // The rest is about a dataset that was found, in one of its steps.
    virtual std::vector<Step> steps(std::uint64_t /*id*/) { return {0}; }
    /// The same without the first `known`.
    virtual std::vector<Step> later_steps(std::uint64_t id, std::size_t known) {
        return known == 0 ? steps(id) : std::vector<Step>();
    }
    /// Builds no table.
    virtual Description describe(std::uint64_t id, Step step) = 0;
    virtual StorageOptions storage_options(std::uint64_t /*id*/) { return {}; }
    /// What stored cells are, if the dataset has a `stored_type`.
    virtual Cells convert(std::uint64_t /*id*/, BytesView /*stored*/) { return {}; }
    /// It may be lazy. `path` names it. `index` is empty, or from `read_index` in any process.
    virtual TablePtr table(std::uint64_t id, Step step, std::string_view path, BytesView index) = 0;
    /// What the whole table needs to be read, of a dataset that `has_index`.
    virtual Bytes read_index(std::uint64_t /*id*/) { return {}; }
    /// Like `table`, but where each writer has stored a copy of one value, with all copies.
    virtual TablePtr all_blocks(std::uint64_t id, Step step, std::string_view path) {
        return table(id, step, path, {});
    }

    // For asking the format's own library about a dataset.
    /// As its writer spelled it, if that may not be its path.
    virtual std::string stored_name(std::uint64_t /*id*/) { return {}; }
    /// Where several stored steps are shown as one: the number of blocks in each that has any.
    virtual std::vector<std::size_t> blocks_per_stored_step(std::uint64_t /*id*/) { return {}; }
};

/// Takes the first part off a path; empty if there is none. Empty parts and dots do not count.
inline std::string_view take_part(std::string_view& path) {
    while (!path.empty()) {
        const std::string_view part = path.substr(0, path.find('/'));
        path.remove_prefix(std::min(part.size() + 1, path.size()));
        if (!part.empty() && part != ".") return part;
    }
    return {};
}

/// Any path, as a catalogue takes it.
inline std::string normal_path(std::string_view path) {
    std::string normal(take_part(path));
    for (auto part = take_part(path); !part.empty(); part = take_part(path)) {
        normal.append("/").append(part);
    }
    return normal;
}

}  // namespace hyperslab
