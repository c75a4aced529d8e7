#include "format/hdf5/walker.hpp"

#include <deque>
#include <set>

#include "format/hdf5/conversion.hpp"

namespace hyperslab::hdf5 {
namespace {

Found with_rest(Found found, std::string_view rest) {
    if (found.external) found.external->rest = normal_path(concat(found.external->rest, "/", rest));
    return found;
}

}  // namespace

Object::Object(Metadata& metadata, Datatypes& types, Address address)
    : header(metadata, address),
      group(Group::of(metadata, header)),
      dataset(group ? std::nullopt : read_dataset(metadata, types, header)) {
    if (!group && !dataset && header.find(Message::datatype) == nullptr) {
        metadata.damaged(address, "an object header", "is of no group, dataset or type");
    }
}

Link link_of(const Member& member) {
    if (member.kind != Link::Kind::external) return {member.kind, {}, member.target};
    const std::string_view file = until_zero(member.target);
    return {member.kind, std::string(file), member.target.substr(file.size() + 1)};
}

const ObjectPtr& Walker::root() {
    if (root_) return root_;
    const Superblock& superblock = metadata_.superblock();
    bool is_in_place = superblock.root != no_address;
    if (superblock.extension != no_address) {
        const ObjectHeader extension(metadata_, superblock.extension);
        is_in_place = extension.find(Message::driver_info) == nullptr &&
                      extension.find(Message::cache_image) == nullptr;
    }
    if (!is_in_place) throw UnsupportedError("its metadata is stored in a rare way");
    ObjectPtr root = object(superblock.root);
    if (!root->group) metadata_.damaged(superblock.root, "the root", "is no group");
    return root_ = std::move(root);
}

ObjectPtr Walker::object(Address address) {
    if (!last_ || last_->header.address() != address) {
        last_ = std::make_shared<const Object>(metadata_, types_, address);
    }
    return last_;
}

Found Walker::step(const ObjectPtr& from, std::string_view name, int& links_left) {
    const std::optional<Member> found = from->group ? member(*from->group, name) : std::nullopt;
    if (!found) return {};
    if (found->kind == Link::Kind::hard) return {object(found->address)};
    if (found->kind == Link::Kind::declined) throw UnsupportedError("a link is of a rare kind");
    if (links_left-- == 0) return {};
    if (found->kind == Link::Kind::external) return {nullptr, link_of(*found)};

    std::string_view path = found->target;
    Found here{path.starts_with('/') ? root() : from};
    for (auto part = take_part(path); !part.empty(); part = take_part(path)) {
        here = step(here.object, part, links_left);
        if (!here.object) break;
    }
    return with_rest(std::move(here), path);
}

Found Walker::find(std::string_view path) {
    int links_left = max_links;
    std::size_t depth = 0;
    for (auto name = take_part(path); !name.empty(); name = take_part(path), ++depth) {
        if (depth < trail_.size() && trail_[depth].name == name) continue;
        Found found = step(depth == 0 ? root() : trail_[depth - 1].object, name, links_left);
        if (!found.object) return with_rest(std::move(found), path);
        trail_.resize(depth + 1);
        trail_[depth].name = name;
        trail_[depth].object = std::move(found.object);
    }
    return {depth == 0 ? root() : trail_[depth - 1].object};
}

void Walker::index_paths() {
    const Address top = root()->header.address();
    decltype(parents_) parents{{top, {no_address, ""}}};
    for (std::deque<Address> waiting{top}; !waiting.empty(); waiting.pop_front()) {
        const ObjectPtr holder = object(waiting.front());
        if (!holder->group) continue;
        for (Member& member : holder->group->members()) {
            if (member.kind == Link::Kind::hard &&
                parents.try_emplace(member.address, waiting.front(), std::move(member.name))
                    .second) {
                waiting.push_back(member.address);
            }
        }
    }
    parents_ = std::move(parents);
}

std::optional<std::string> Walker::path_to(Address address, std::string_view near) {
    while (!near.empty()) {
        near = near.substr(0, near.rfind('/') == near.npos ? 0 : near.rfind('/'));
        const ObjectPtr holder = find(near).object;
        if (!holder || !holder->group) continue;
        const Listings::Members listed = members(*holder->group);
        const auto found = std::ranges::find(*listed, address, &Member::address);
        if (found != listed->end()) return normal_path(concat(near, "/", found->name));
    }
    if (parents_.empty()) index_paths();
    if (!parents_.contains(address)) return std::nullopt;
    std::string path;
    for (; address != no_address; address = parents_[address].first) {
        path = concat(parents_[address].second, "/", path);
    }
    return normal_path(path);
}

std::vector<StoredAttribute> Walker::attributes(const Object& object) {
    std::vector<StoredAttribute> attributes = read_attributes(metadata_, types_, object.header);
    for (StoredAttribute& attribute : attributes) {
        try {
            if (attribute.cells.type) convert_stored(metadata_, heap_, attribute.cells);
        } catch (const CorruptFileError&) {
            attribute.cells = {};
        }
    }
    return attributes;
}

std::optional<Cells> Walker::attribute(const Object& object, std::string_view name) {
    std::optional<StoredAttribute> found = read_attribute(metadata_, types_, object.header, name);
    if (!found) return std::nullopt;
    convert_stored(metadata_, heap_, found->cells);
    return std::move(found->cells);
}

void Walker::read_ahead(std::uint64_t page_limit) {
    // A page holds at most this many ordinary headers.
    const std::size_t object_limit = page_limit * 16;
    std::deque<Address> waiting{metadata_.superblock().root};
    std::set<Address> seen{waiting.front()};
    std::size_t listed = 0;
    for (; !waiting.empty() && metadata_.pages().pages_read() < page_limit; waiting.pop_front()) {
        try {
            const ObjectPtr found = listed == 0 ? root() : object(waiting.front());
            if (found->group) {
                for (const Member& member : found->group->members(object_limit - listed)) {
                    ++listed;
                    if (seen.insert(member.address).second) waiting.push_back(member.address);
                }
            }
            attributes(*found);
        } catch (const Error&) {
            continue;
        }
    }
}

}  // namespace hyperslab::hdf5
