// Finds the objects of an HDF5 file, at a small fraction of the HDF5 library's cost for each.
#pragma once

#include "format/hdf5/attributes.hpp"
#include "format/hdf5/dataset_header.hpp"
#include "format/hdf5/global_heap.hpp"
#include "format/hdf5/listings.hpp"

namespace hyperslab::hdf5 {

/// A committed type is neither a group nor a dataset.
struct Object {
    Object(Metadata& metadata, Datatypes& types, Address address);
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    ~Object() = default;

    ObjectHeader header;
    /// Only for the walker that found it.
    std::optional<Group> group;
    std::optional<DatasetHeader> dataset;
};
using ObjectPtr = std::shared_ptr<const Object>;

/// Where a path leads: to an object, into another file, or nowhere.
struct Found {
    ObjectPtr object{};
    std::optional<Link> external{};
};

/// One thread's view of a file, with what it has read lately. Damage throws CorruptFileError, and
/// what only the HDF5 library reads UnsupportedError. Neither names the file.
class Walker {
   public:
    /// `file` must outlive it.
    explicit Walker(const Source& file) : metadata_(Pages(file)) {}
    Walker(const Walker&) = delete;
    Walker& operator=(const Walker&) = delete;
    ~Walker() = default;

    Metadata& metadata() { return metadata_; }
    GlobalHeap& heap() { return heap_; }

    /// From the root, following soft links.
    Found find(std::string_view path);
    ObjectPtr object(Address address);
    std::optional<Member> member(const Group& group, std::string_view name) {
        return listings_.find(group, name);
    }
    Listings::Members members(const Group& group) { return listings_.members(group); }
    /// A path of hard links to an object. The groups on the way to `near` are searched first.
    std::optional<std::string> path_to(Address address, std::string_view near);

    /// Converted. One whose value cannot be read has no type.
    std::vector<StoredAttribute> attributes(const Object& object);
    std::optional<Cells> attribute(const Object& object, std::string_view name);

    /// Reads groups, headers and attributes, nearest to the root first, until about `page_limit`
    /// pages are held. Damage is passed over: it is reported to whoever asks for that object.
    void read_ahead(std::uint64_t page_limit);

   private:
    /// An object on the last path, and the name that led to it. Paths in a loop mostly start alike.
    struct Passed {
        std::string name;
        ObjectPtr object;
    };

    const ObjectPtr& root();
    /// `links_left` counts down the soft links that one path may pass.
    Found step(const ObjectPtr& from, std::string_view name, int& links_left);
    void index_paths();

    Metadata metadata_;
    Datatypes types_;
    GlobalHeap heap_;
    Listings listings_;
    ObjectPtr root_;
    ObjectPtr last_;
    std::vector<Passed> trail_;
    /// By address, an object's group and its name there. Empty until `path_to` needs it.
    std::unordered_map<Address, std::pair<Address, std::string>> parents_;
};

/// What a member says of itself.
Link link_of(const Member& member);

}  // namespace hyperslab::hdf5
