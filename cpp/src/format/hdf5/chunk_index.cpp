#include "format/hdf5/chunk_index.hpp"

#include "format/hdf5/btree2.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view chunk_index = "a chunk index";

class BTree1Search {
   public:
    BTree1Search(Metadata& metadata, const DatasetHeader& dataset, WantedChunks& wanted)
        : metadata_(metadata),
          dataset_(dataset),
          wanted_(wanted),
          // The size and the mask, the coordinates and a last one that is always 0, and the child.
          entry_bytes_(8 + 8 * (wanted.ndim() + 1) + metadata.address_bytes()) {}

    void search(Address address, int parent_level) {
        const TreeNode node(metadata_, address, TreeNode::Kind::chunks, parent_level);
        allowance_.spend(node.first_key, node.children * entry_bytes_, chunk_index);
        metadata_.once(address, node.children, [&] { check_order(node); });
        // A child holds the chunks from its key on, up to the next key.
        const std::uint64_t ahead = node.level > 0 ? 1 : 0;
        const auto is_past = [&](std::uint64_t i) {
            if (i + ahead == node.children) return false;
            const auto order = wanted_.compare(key_of(node, i + ahead), wanted_.current());
            return node.level > 0 ? order <= 0 : order < 0;
        };
        for (std::uint64_t i = 0; i < node.children && !wanted_.ended(); ++i) {
            if (is_past(i)) {
                i = first_failing(i + 1, node.children, is_past);
                if (i == node.children) return;
            }
            if (node.level > 0) {
                search(child_of(entry_of(node, i)), node.level);
                if (i + 1 < node.children) wanted_.seek(key_of(node, i + 1));
                continue;
            }
            const WantedChunks::Key& key = key_of(node, i);
            wanted_.seek(key);
            if (wanted_.ended() || wanted_.is_past(key)) continue;
            Fields entry = entry_of(node, i);
            const std::uint64_t offset = metadata_.offset_of(child_of(entry));
            const std::uint64_t stored_bytes = entry.u32();
            wanted_.take(offset, stored_bytes, entry.u32());
        }
    }

   private:
    Fields entry_of(const TreeNode& node, std::uint64_t i) {
        return metadata_.at(node.first_key + i * entry_bytes_, entry_bytes_, chunk_index);
    }
    [[nodiscard]] Address child_of(Fields entry) const {
        entry.skip(entry_bytes_ - metadata_.address_bytes());
        return entry.address();
    }
    /// Valid until the next call.
    const WantedChunks::Key& key_of(const TreeNode& node, std::uint64_t i) {
        Fields entry = entry_of(node, i);
        entry.skip(8);
        for (std::size_t axis = 0; axis < wanted_.ndim(); ++axis) {
            const std::uint64_t coordinate = entry.u64();
            const std::uint64_t length = dataset_.chunk_shape[axis];
            if (coordinate % length != 0) entry.damaged("has a chunk that is off the grid");
            key_[axis] = coordinate / length;
        }
        return key_;
    }
    /// These nodes have no checksum, and a search would take misplaced chunks for gaps.
    void check_order(const TreeNode& node) {
        WantedChunks::Key before{};
        for (std::uint64_t i = 0; i < node.children; ++i) {
            const auto order = wanted_.compare(before, key_of(node, i));
            if (i > 0 && (node.level > 0 ? order > 0 : order >= 0)) {
                entry_of(node, i).damaged("has chunks out of order");
            }
            std::copy_n(key_.begin(), wanted_.ndim(), before.begin());
        }
    }

    Metadata& metadata_;
    const DatasetHeader& dataset_;
    WantedChunks& wanted_;
    std::uint64_t entry_bytes_;
    Allowance allowance_{metadata_};
    WantedChunks::Key key_{};
};

void search_btree2(Metadata& metadata, const DatasetHeader& dataset, WantedChunks& wanted) {
    constexpr unsigned plain_chunks = 10;
    constexpr unsigned filtered_chunks = 11;
    const BTree2 tree(metadata, dataset.data,
                      dataset.options.filters.empty() ? plain_chunks : filtered_chunks);
    WantedChunks::Key key{};
    // A record is an entry, and then the key.
    const auto split = [&](Fields record) {
        const Fields entry = record.part(tree.record_bytes() - 8 * wanted.ndim(), chunk_index);
        for (std::size_t axis = 0; axis < wanted.ndim(); ++axis) key[axis] = record.u64();
        return entry;
    };
    tree.walk([&](Fields record) { return split(record), wanted.is_past(key); },
              [&](Fields record) {
                  const ChunkEntry entry(split(record), dataset);
                  wanted.seek(key);
                  if (!wanted.ended() && !wanted.is_past(key)) {
                      wanted.take(metadata.offset_of(entry.address), entry.stored_bytes,
                                  entry.filter_mask);
                  }
                  return !wanted.ended();
              });
}

/// All chunks follow each other, and there may be only one.
void search_in_place(Metadata& metadata, const DatasetHeader& dataset, WantedChunks& wanted) {
    const ChunkNumbers numbers(metadata, dataset, wanted);
    while (!wanted.ended()) {
        const std::uint64_t number = numbers.number_of(wanted.current());
        const bool is_single = dataset.layout == DatasetHeader::Layout::single_chunk;
        if (number > (is_single ? 0 : metadata.file_bytes() / dataset.chunk_bytes)) {
            metadata.damaged(dataset.address, "a dataset",
                             "has more chunks than there is room for");
        }
        wanted.take(metadata.offset_of(dataset.data) + number * dataset.chunk_bytes,
                    dataset.stored_bytes, dataset.filter_mask);
    }
}

}  // namespace

ChunkEntry::ChunkEntry(Fields entry, const DatasetHeader& dataset)
    : address(entry.address()), stored_bytes(dataset.chunk_bytes) {
    if (dataset.options.filters.empty() != (entry.remaining() == 0)) {
        entry.damaged("disagrees with its dataset about filters");
    }
    if (entry.remaining() == 0) return;
    stored_bytes = entry.number(entry.remaining() - sizeof filter_mask);
    filter_mask = entry.u32();
}

ChunkNumbers::ChunkNumbers(const Metadata& metadata, const DatasetHeader& dataset,
                           const WantedChunks& wanted)
    : ndim_(wanted.ndim()) {
    strides_[ndim_ - 1] = 1;
    for (std::size_t place = ndim_ - 1; place > 0; --place) {
        const std::size_t axis = wanted.axis(place);
        const std::uint64_t count = (dataset.limit(axis) - 1) / dataset.chunk_shape[axis] + 1;
        if (__builtin_mul_overflow(strides_[place], count, &strides_[place - 1])) {
            metadata.damaged(dataset.address, "a dataset", "has more chunks than its index holds");
        }
    }
}

std::uint64_t ChunkNumbers::number_of(const WantedChunks::Key& key) const {
    unsigned __int128 number = 0;
    for (std::size_t place = 0; place < ndim_; ++place) {
        number += static_cast<unsigned __int128>(key[place]) * strides_[place];
    }
    return number > UINT64_MAX ? UINT64_MAX : static_cast<std::uint64_t>(number);
}

WantedChunks::Key ChunkNumbers::key_of(std::uint64_t number) const {
    WantedChunks::Key key{};
    for (std::size_t place = 0; place < ndim_; ++place) {
        key[place] = number / strides_[place];
        number %= strides_[place];
    }
    return key;
}

ChunkIndex find_chunks(Metadata& metadata, const DatasetHeader& dataset,
                       const Selection& selection) {
    WantedChunks wanted(dataset, selection);
    if (wanted.ended() || dataset.data == no_address) return {};
    switch (dataset.layout) {
        case DatasetHeader::Layout::btree1:
            BTree1Search(metadata, dataset, wanted).search(dataset.data, TreeNode::root);
            break;
        case DatasetHeader::Layout::btree2:
            search_btree2(metadata, dataset, wanted);
            break;
        case DatasetHeader::Layout::fixed_array:
            search_fixed_array(metadata, dataset, wanted);
            break;
        case DatasetHeader::Layout::extensible_array:
            search_extensible_array(metadata, dataset, wanted);
            break;
        default:
            search_in_place(metadata, dataset, wanted);
    }
    return std::move(wanted.found);
}

}  // namespace hyperslab::hdf5
