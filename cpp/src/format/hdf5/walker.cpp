#include "format/hdf5/walker.hpp"

#include <deque>
#include <set>

#include "system/threads.hpp"

namespace hyperslab::hdf5 {
namespace {

/// Removes the first name from `path`. Empty if there is none; as in HDF5, "." is none.
std::string_view take_name(std::string_view& path) {
    while (!path.empty()) {
        const std::string_view name = path.substr(0, path.find('/'));
        path.remove_prefix(std::min(path.size(), name.size() + 1));
        if (!name.empty() && name != ".") return name;
    }
    return {};
}

}  // namespace

std::optional<Object> Walker::find(Address start, std::string_view path) {
    std::string_view name = take_name(path);
    if (name.empty()) return read_object(metadata_, start);
    if (trail_.empty() || start != trail_start_) {
        const Object origin = read_object(metadata_, start);
        if (!origin.group) return Object{};
        trail_.assign(1, {"", *origin.group});
        trail_start_ = start;
    }

    for (std::size_t depth = 1;; ++depth) {
        const std::string_view next = take_name(path);
        if (next.empty() || depth == trail_.size() || trail_[depth].name != name) {
            const std::optional<Address> target = listings_.find(trail_[depth - 1].group, name);
            if (!target) return std::nullopt;
            Object object = read_object(metadata_, *target);
            if (next.empty()) return object;
            if (object.dataset) return std::nullopt;
            if (!object.group) return Object{};
            trail_.erase(trail_.begin() + static_cast<std::ptrdiff_t>(depth), trail_.end());
            trail_.push_back({std::string(name), *object.group});
        }
        name = next;
    }
}

Listings::Links Walker::links(Address group) {
    const Object object = read_object(metadata_, group);
    if (!object.group) metadata_.damaged(group, "the object", "is no longer a group");
    return listings_.links(*object.group);
}

DatasetHeader Walker::dataset(Address address) {
    Object object = read_object(metadata_, address);
    if (!object.dataset) metadata_.damaged(address, "the object", "is no longer a dataset");
    return std::move(*object.dataset);
}

ChunkIndex Walker::chunk_index(const DatasetHeader& dataset) {
    ChunkIndex index;
    if (!dataset.chunk_shape.empty() && dataset.data != no_address) {
        list_chunks(dataset.data, TreeNode::root, dataset.shape.size(), index);
    }
    return index;
}

void Walker::list_chunks(Address address, int parent_level, std::size_t ndim, ChunkIndex& index) {
    constexpr std::string_view what = "a chunk index";
    // The size and the mask, the coordinates and a last one that is always 0, and the child.
    const std::uint64_t entry_bytes = 8 + 8 * (ndim + 1) + 8;
    const std::size_t stride = ndim + numbers_after_coordinates;
    const TreeNode node(metadata_, address, TreeNode::Kind::chunks, parent_level);
    if (node.level > 0) poll_interrupt();
    for (std::uint64_t i = 0; i < node.children; ++i) {
        Cursor entry = metadata_.at(node.first_key + i * entry_bytes, entry_bytes, what);
        if (node.level > 0) {
            entry.skip(entry_bytes - 8);
            list_chunks(entry.u64(), node.level, ndim, index);
            continue;
        }
        const std::uint64_t stored_bytes = entry.u32();
        const std::uint64_t mask = entry.u32();
        for (std::size_t axis = 0; axis < ndim; ++axis) index.push_back(entry.u64());
        entry.skip(8);
        index.insert(index.end(), {metadata_.offset_of(entry.u64()), stored_bytes, mask});

        // Rising coordinates also mean that no node is visited twice.
        if (index.size() == stride) continue;
        const auto last_two = std::span(index).last(2 * stride);
        if (!std::ranges::lexicographical_compare(last_two.first(ndim),
                                                  last_two.subspan(stride, ndim))) {
            metadata_.damaged(address, what, "has chunks out of order");
        }
    }
}

TablePtr Walker::table(DatasetHeader dataset, std::string name,
                       std::span<const std::uint64_t> index) {
    const Pages& pages = metadata_.pages();
    const auto table = new_table(pages.storage(), std::move(name), dataset.type,
                                 std::move(dataset.shape), std::move(dataset.fill_value));
    if (!dataset.chunk_shape.empty()) {
        add_chunks(*table, pages.file(), dataset.chunk_shape, dataset.filters, index);
    } else if (dataset.data != no_address) {
        add_contiguous(*table, pages.file(), metadata_.offset_of(dataset.data));
    }
    return table;
}

void Walker::read_ahead(std::uint64_t page_limit) {
    // A page holds at most this many ordinary headers.
    const std::size_t object_limit = page_limit * 16;
    std::deque<Address> waiting{metadata_.superblock().root.value_or(no_address)};
    std::set<Address> seen{waiting.front()};
    std::size_t listed = 0;
    for (; !waiting.empty() && metadata_.pages().pages_read() < page_limit; waiting.pop_front()) {
        try {
            const Object object = read_object(metadata_, waiting.front());
            if (!object.group) continue;
            for (const Link& link : object.group->links(object_limit - listed)) {
                ++listed;
                if (seen.insert(link.target).second) waiting.push_back(link.target);
            }
        } catch (const CorruptFileError&) {
            continue;
        }
    }
}

std::unique_ptr<Walker> open_walker(const std::shared_ptr<Storage>& storage,
                                    const std::string& path, const Pages::Snapshot& known) {
    const FileStamp stamp = FileStamp::require(path);
    auto walker =
        std::make_unique<Walker>(Pages(storage, storage->file(path), stamp.size_bytes, known));
    // Any other writer may move chunks and reuse their space.
    const bool only_grows = walker->metadata().superblock().open_for_swmr;
    storage->watch(path, stamp, [only_grows](const FileStamp& before, const FileStamp& now) {
        return only_grows && before.same_file(now);
    });
    return walker;
}

}  // namespace hyperslab::hdf5
