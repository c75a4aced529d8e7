#include "format/hdf5/walker.hpp"

#include <deque>
#include <set>

#include "format/catalog.hpp"
#include "system/threads.hpp"

namespace hyperslab::hdf5 {

std::optional<Object> Walker::find(std::string_view path) {
    std::string_view name = take_part(path);
    if (name.empty() || trail_.empty()) {
        Object root = read_object(metadata_, metadata_.superblock().root.value_or(no_address));
        if (!root.group) return Object{};
        if (name.empty()) return root;
        trail_.push_back({"", *root.group});
    }
    for (std::size_t depth = 1;; ++depth) {
        const std::string_view next = take_part(path);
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

}  // namespace hyperslab::hdf5
