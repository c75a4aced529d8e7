#include "format/hdf5/symbol_table.hpp"

namespace hyperslab::hdf5 {
namespace {

/// What follows the name and the address in a symbol.
constexpr std::uint64_t symbol_cache_bytes = 24;
constexpr std::string_view symbol_node = "a group's symbol node";

struct SymbolNode {
    SymbolNode(Metadata& metadata, Address address) : first(address + 8) {
        Fields fields = metadata.signed_at(address, 8, "SNOD", symbol_node);
        fields.skip(2);
        count = fields.u16();
        if (count == 0) fields.damaged("is empty");
    }
    Address first;
    std::uint64_t count;
};

}  // namespace

struct SymbolTable::Listing {
    std::size_t limit;
    /// Names do not share bytes, so the heap's size bounds the memory that a listing takes.
    std::uint64_t unused_name_bytes;
    std::vector<Member> members;
};

SymbolTable::SymbolTable(Metadata& metadata, Fields message)
    : metadata_(&metadata),
      tree_(message.address()),
      names_(metadata, message.address()),
      pair_bytes_(metadata.length_bytes() + metadata.address_bytes()) {}

std::string_view SymbolTable::name_at(Address field) const {
    return names_.text(metadata_->at(field, metadata_->length_bytes(), symbol_node).length());
}

std::uint64_t SymbolTable::lower_bound(Address first, std::uint64_t stride, std::uint64_t count,
                                       std::string_view name) const {
    return first_failing(0, count,
                         [&](std::uint64_t i) { return name_at(first + i * stride) < name; });
}

Address SymbolTable::child_of(const TreeNode& node, std::uint64_t child) const {
    Fields pair = metadata_->at(node.first_key + child * pair_bytes_, pair_bytes_, "a B-tree node");
    pair.length();
    return pair.address();
}

Member SymbolTable::member_at(Address symbol, std::string name) const {
    constexpr std::uint32_t soft_link = 2;
    Fields fields = metadata_->at(symbol, pair_bytes_ + symbol_cache_bytes, symbol_node);
    fields.length();
    const Address header = fields.address();
    if (fields.u32() != soft_link) return {std::move(name), Link::Kind::hard, header};
    fields.skip(4);
    return {std::move(name), Link::Kind::soft, no_address, std::string(names_.text(fields.u32()))};
}

std::optional<Member> SymbolTable::find(std::string_view name) const {
    Address address = tree_;
    int level = TreeNode::root;
    do {
        const TreeNode node(*metadata_, address, TreeNode::Kind::group, level);
        // The key that follows a child is the last name below it.
        const std::uint64_t child =
            lower_bound(node.first_key + pair_bytes_, pair_bytes_, node.children, name);
        if (child == node.children) return std::nullopt;
        address = child_of(node, child);
        level = node.level;
    } while (level > 0);

    const SymbolNode node(*metadata_, address);
    const std::uint64_t symbol_bytes = pair_bytes_ + symbol_cache_bytes;
    const std::uint64_t place = lower_bound(node.first, symbol_bytes, node.count, name);
    const Address symbol = node.first + place * symbol_bytes;
    if (place == node.count || name_at(symbol) != name) return std::nullopt;
    return member_at(symbol, std::string(name));
}

std::vector<Member> SymbolTable::members(std::size_t limit) const {
    Listing listing{limit, names_bytes(), {}};
    list_tree(tree_, TreeNode::root, listing);
    return std::move(listing.members);
}

void SymbolTable::list_tree(Address address, int parent_level, Listing& listing) const {
    const TreeNode node(*metadata_, address, TreeNode::Kind::group, parent_level);
    for (std::uint64_t i = 0; i < node.children && listing.members.size() < listing.limit; ++i) {
        const Address child = child_of(node, i);
        if (node.level > 0) {
            list_tree(child, node.level, listing);
        } else {
            list_symbols(child, listing);
        }
    }
}

void SymbolTable::list_symbols(Address address, Listing& listing) const {
    const SymbolNode node(*metadata_, address);
    std::vector<Member>& members = listing.members;
    for (std::uint64_t i = 0; i < node.count && members.size() < listing.limit; ++i) {
        const Address symbol = node.first + i * (pair_bytes_ + symbol_cache_bytes);
        Member member = member_at(symbol, std::string(name_at(symbol)));
        // Rising names also mean that no node is visited twice.
        if (member.name.empty() || (!members.empty() && member.name <= members.back().name)) {
            metadata_->damaged(address, symbol_node, "has names out of order");
        }
        const std::uint64_t text_bytes = member.name.size() + member.target.size();
        if (text_bytes > listing.unused_name_bytes) {
            metadata_->damaged(names_.address(), "a heap of names", "has names that overlap");
        }
        listing.unused_name_bytes -= text_bytes;
        members.push_back(std::move(member));
    }
}

}  // namespace hyperslab::hdf5
