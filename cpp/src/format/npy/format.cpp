#include "format/npy/format.hpp"

#include <algorithm>
#include <set>

#include "format/file_catalog.hpp"
#include "format/npy/zip.hpp"

namespace hyperslab::npy {
namespace {

constexpr std::ptrdiff_t max_folder_depth = 256;
constexpr std::string_view array_suffix = ".npy";

/// An id is a place in the list of arrays.
class ArrayCatalog : public FileCatalog {
   public:
    using FileCatalog::FileCatalog;

    std::optional<Entry::Kind> kind(std::string_view path, StepView /*view*/) override {
        if (ids_.contains(path)) return Entry::Kind::dataset;
        return groups_.contains(path) ? std::optional(Entry::Kind::group) : std::nullopt;
    }

    std::optional<Entry> find(std::string_view path, StepView /*view*/) override {
        if (const auto id = ids_.find(path); id != ids_.end()) {
            return Entry{Entry::Kind::dataset, id->second, {}, nullptr, describe(id->second, 0)};
        }
        return groups_.contains(path) ? std::optional(Entry{}) : std::nullopt;
    }

    std::vector<std::string> members(std::string_view path, StepView /*view*/) override {
        const std::set<std::string>& names = groups_.at(std::string(path));
        return {names.begin(), names.end()};
    }

    Description describe(std::uint64_t id, Step /*step*/) override {
        const auto& [location, header] = opened(id);
        Description description{.type = header.type, .shape = header.shape};
        if (header.type.kind == DataType::Kind::opaque ||
            header.type.kind == DataType::Kind::text) {
            description.numpy_type = header.pickled ? "'|O'" : header.descr;
        }
        if (location.deflated_crc) description.compression = "gzip";
        return description;
    }

    TablePtr table(std::uint64_t id, Step /*step*/, std::string_view path,
                   BytesView /*index*/) override {
        const Opened& array = opened(id);
        return with_context([&] { return label(id); },
                            [&] {
                                return make_table(storage(), concat("/", path), array.header,
                                                  metadata()->file(), array.location);
                            });
    }

   protected:
    struct Opened {
        Location location;
        Header header;
    };
    struct Array {
        std::string path;
        ZipMember member;
        std::optional<Opened> opened{};
    };

    [[nodiscard]] bool is_taken(const std::string& path) const { return ids_.contains(path); }

    void add(Array array) {
        ids_.emplace(array.path, arrays_.size());
        arrays_.push_back(std::move(array));
    }

    /// Once all are added. Where "a" is an array, "a/b" is listed beside it.
    void list_groups() {
        for (const Array& array : arrays_) {
            const std::string& path = array.path;
            std::string group;
            std::size_t name = 0;
            for (std::size_t end = path.find('/');
                 end != std::string::npos && !is_taken(path.substr(0, end));
                 end = path.find('/', name)) {
                groups_[group].insert(path.substr(name, end - name));
                group = path.substr(0, end);
                name = end + 1;
            }
            groups_[group].insert(path.substr(name));
        }
    }

   private:
    [[nodiscard]] std::string label(std::size_t id) const {
        return concat(storage()->name(), ": /", arrays_[id].path);
    }

    /// A member that is no .npy file is shown as its bytes.
    const Opened& opened(std::size_t id) {
        Array& array = arrays_.at(id);
        if (array.opened) return *array.opened;
        return array.opened.emplace(with_context(
            [&] { return label(id); },
            [&]() -> Opened {
                const Location location = locate(*metadata(), array.member);
                if (array.member.name.ends_with(array_suffix))
                    return {location, read_header(*metadata(), location)};
                const auto count =
                    static_cast<Index>(std::min<std::uint64_t>(location.file_bytes, INT64_MAX));
                return {location,
                        {0,
                         location.file_bytes,
                         {count},
                         false,
                         {DataType::Kind::unsigned_integer, 1},
                         {}}};
            }));
    }

    void read_ahead() override {
        for (std::size_t id = 0; id < arrays_.size(); ++id) {
            try {
                opened(id);
            } catch (const Error&) {
                continue;
            }
        }
    }

    std::vector<Array> arrays_;
    std::map<std::string, std::size_t, std::less<>> ids_;
    std::map<std::string, std::set<std::string>, std::less<>> groups_{{"", {}}};
};

class OneArray final : public ArrayCatalog {
   public:
    using ArrayCatalog::ArrayCatalog;
    [[nodiscard]] Status status() const override { return {"npy"}; }

   private:
    void open() override {
        const auto whole = Location::whole_file(metadata()->size_bytes());
        Opened array{whole, in_file([&] { return read_header(*metadata(), whole); })};
        add({"data", ZipMember(), std::move(array)});
        list_groups();
        table(0, 0, "data", {});  // refuses pickled objects
    }
};

class Archive final : public ArrayCatalog {
   public:
    using ArrayCatalog::ArrayCatalog;
    [[nodiscard]] Status status() const override { return {"npz"}; }
    std::string comment() override { return comment_; }

   private:
    void open() override {
        // Names that are paths as they stand go first. The others get a number if they must.
        std::vector<Array> clashing;
        for (ZipMember& member : in_file([&] { return distinct_members(); })) {
            std::string_view key = member.name;
            if (key.ends_with(array_suffix)) key.remove_suffix(array_suffix.size());
            std::string path = normal_path(key);
            if (!path.empty() && path == key && !is_taken(path)) {
                add({std::move(path), std::move(member)});
            } else {
                clashing.push_back({std::move(path), std::move(member)});
            }
        }
        for (Array& array : clashing) {
            const std::string wanted = array.path;
            for (int number = 2; array.path.empty() || is_taken(array.path); ++number) {
                array.path = concat(wanted, "~", number);
            }
            add(std::move(array));
        }
        list_groups();
    }

    /// Of two with one name the later counts, as in NumPy.
    std::vector<ZipMember> distinct_members() {
        std::vector<ZipMember> members;
        std::map<std::string, std::size_t> places;
        bool has_array = false;
        for (ZipMember& member : read_zip_directory(*metadata(), comment_)) {
            if (std::ranges::count(member.name, '/') > max_folder_depth) {
                throw UnsupportedError(
                    concat("folders are nested more than ", max_folder_depth, " deep"));
            }
            has_array |= member.name.ends_with(array_suffix);
            const std::size_t place = places.try_emplace(member.name, members.size()).first->second;
            members.resize(places.size());
            members[place] = std::move(member);
        }
        if (!members.empty() && !has_array) {
            throw UnsupportedError("this zip archive is no .npz file: it holds no .npy file");
        }
        return members;
    }

    std::string comment_;
};

}  // namespace

Format format() { return {"npy", {{".npy", "npy"}}, open_as<OneArray>, {"\x93NUMPY"}}; }

Format archive_format() {
    return {"npz", {{".npz", "npz"}}, open_as<Archive>, {"PK\3\4", "PK\5\6"}};
}

}  // namespace hyperslab::npy
