#include "format/hdf5/symbol_table.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::uint64_t key_and_child_bytes = 16;
constexpr std::uint64_t symbol_bytes = 40;
constexpr std::string_view symbol_node = "a group's symbol node";
constexpr std::string_view name_heap = "a group's name heap";

Address child_of(Metadata& metadata, const TreeNode& node, std::uint64_t child) {
    return metadata.at(node.first_key + child * key_and_child_bytes + 8, 8, "a B-tree node").u64();
}

struct SymbolNode {
    SymbolNode(Metadata& metadata, Address address) : first(address + 8) {
        Cursor cursor = metadata.signed_at(address, 8, "SNOD", symbol_node);
        cursor.skip(2);
        count = cursor.u16();
        if (count == 0) metadata.damaged(address, symbol_node, "is empty");
    }
    Address first;
    std::uint64_t count;
};

Address target_of(Metadata& metadata, Address symbol) {
    constexpr std::uint32_t soft_link = 2;
    Cursor cursor = metadata.at(symbol + 8, 12, symbol_node);
    const Address header = cursor.u64();
    return cursor.u32() == soft_link ? no_address : header;
}

}  // namespace

struct SymbolTable::Listing {
    std::size_t limit;
    /// Names do not share bytes, so the heap's size bounds the memory that a listing takes.
    std::uint64_t unused_name_bytes;
    std::vector<Link> links;
};

SymbolTable::SymbolTable(Metadata& metadata, Address tree, Address heap)
    : metadata_(&metadata), tree_(tree) {
    Cursor cursor = metadata.signed_at(heap, 32, "HEAP", name_heap);
    cursor.skip(4);
    names_bytes_ = cursor.u64();
    cursor.skip(8);  // the free list
    names_ = cursor.u64();
    const std::uint64_t file_bytes = metadata.pages().file_bytes();
    if (names_bytes_ > file_bytes || metadata.offset_of(names_) > file_bytes - names_bytes_) {
        metadata.damaged(heap, name_heap, "reaches past the end of the file");
    }
}

std::string_view SymbolTable::name_at(Address field) const {
    const std::uint64_t place = metadata_->at(field, 8, name_heap).u64();
    if (place >= names_bytes_) metadata_->damaged(field, "a name", "lies outside its heap");
    const std::uint64_t longest = std::min(names_bytes_ - place, max_name_bytes);
    for (std::uint64_t guess = 64;; guess *= 4) {
        const std::uint64_t length = std::min(guess, longest);
        const std::string_view text = metadata_->at(names_ + place, length, name_heap).text(length);
        if (const std::size_t end = text.find('\0'); end != text.npos) return text.substr(0, end);
        if (length == longest) metadata_->damaged(names_ + place, "a name", "has no end");
    }
}

std::uint64_t SymbolTable::lower_bound(Address first, std::uint64_t stride, std::uint64_t count,
                                       std::string_view name) const {
    std::uint64_t low = 0;
    for (std::uint64_t high = count; low < high;) {
        const std::uint64_t middle = (low + high) / 2;
        if (name_at(first + middle * stride) < name) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

std::optional<Address> SymbolTable::find(std::string_view name) const {
    Address address = tree_;
    int level = TreeNode::root;
    do {
        const TreeNode node(*metadata_, address, TreeNode::Kind::group, level);
        // The key that follows a child is the last name below it.
        const std::uint64_t child = lower_bound(node.first_key + key_and_child_bytes,
                                                key_and_child_bytes, node.children, name);
        if (child == node.children) return std::nullopt;
        address = child_of(*metadata_, node, child);
        level = node.level;
    } while (level > 0);

    const SymbolNode node(*metadata_, address);
    const std::uint64_t place = lower_bound(node.first, symbol_bytes, node.count, name);
    const Address symbol = node.first + place * symbol_bytes;
    if (place == node.count || name_at(symbol) != name) return std::nullopt;
    return target_of(*metadata_, symbol);
}

std::vector<Link> SymbolTable::links(std::size_t limit) const {
    Listing listing{limit, names_bytes_, {}};
    list_tree(tree_, TreeNode::root, listing);
    return std::move(listing.links);
}

void SymbolTable::list_tree(Address address, int parent_level, Listing& listing) const {
    const TreeNode node(*metadata_, address, TreeNode::Kind::group, parent_level);
    for (std::uint64_t i = 0; i < node.children && listing.links.size() < listing.limit; ++i) {
        const Address child = child_of(*metadata_, node, i);
        if (node.level > 0) {
            list_tree(child, node.level, listing);
        } else {
            list_symbols(child, listing);
        }
    }
}

void SymbolTable::list_symbols(Address address, Listing& listing) const {
    const SymbolNode node(*metadata_, address);
    for (std::uint64_t i = 0; i < node.count && listing.links.size() < listing.limit; ++i) {
        const Address symbol = node.first + i * symbol_bytes;
        std::string name(name_at(symbol));
        // Rising names also mean that no node is visited twice.
        if (name.empty() || (!listing.links.empty() && name <= listing.links.back().name)) {
            metadata_->damaged(address, symbol_node, "has names out of order");
        }
        if (name.size() > listing.unused_name_bytes) {
            metadata_->damaged(names_, name_heap, "has names that overlap");
        }
        listing.unused_name_bytes -= name.size();
        listing.links.push_back({std::move(name), target_of(*metadata_, symbol)});
    }
}

}  // namespace hyperslab::hdf5
