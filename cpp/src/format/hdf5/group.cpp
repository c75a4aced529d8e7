#include "format/hdf5/group.hpp"

namespace hyperslab::hdf5 {
namespace {

Member parse_link(Fields fields) {
    enum : std::uint8_t { hard = 0, soft = 1, external = 64 };
    Member member;
    fields.version(1, 1);
    const unsigned flags = fields.u8();
    const unsigned kind = (flags & 8) != 0 ? fields.u8() : unsigned{hard};
    if ((flags & 4) != 0) member.creation_order = fields.u64();
    if ((flags & 16) != 0) fields.skip(1);  // the name's encoding
    member.name = until_zero(fields.text(fields.number(1U << (flags & 3))));
    if (member.name.empty()) fields.damaged("has no name");
    if (kind == hard) {
        member.address = fields.address();
        return member;
    }
    Fields target = fields.part(fields.u16(), fields.what());
    if (kind == soft) {
        member.kind = Link::Kind::soft;
        member.target = until_zero(target.text(target.remaining()));
    } else if (kind == external) {
        member.kind = Link::Kind::external;
        target.version(0, 0);
        member.target = target.c_text();
        member.target.append(1, '\0').append(target.c_text());
    } else {
        member.kind = Link::Kind::declined;
    }
    return member;
}

}  // namespace

std::optional<Group> Group::of(Metadata& metadata, const ObjectHeader& header) {
    constexpr std::string_view what = "a group's header";
    Group group(metadata, header);
    if (const Message* message = header.find(Message::link_info)) {
        const Fields info = header.body(metadata, *message, what);
        group.tracks_order_ = (Cursor(info).u16() & 0x100) != 0;
        group.dense_ = DenseStorage::of(metadata, info, Message::link);
    } else if (const Message* symbols = header.find(Message::symbol_table)) {
        group.symbols_.emplace(metadata, header.body(metadata, *symbols, what));
    } else {
        return std::nullopt;
    }
    return group;
}

std::uint64_t Group::names_bytes() const {
    if (symbols_) return symbols_->names_bytes();
    return 24 * recorded_count().value_or(header_->messages().size());
}

void Group::walk(std::optional<std::string_view> name,
                 const std::function<bool(Member)>& visit) const {
    if (dense_) {
        return dense_->walk(
            name, [&](Fields message, std::uint32_t) { return visit(parse_link(message)); });
    }
    for (const Message& message : header_->messages()) {
        if (message.type != Message::link) continue;
        if (!visit(parse_link(header_->body(*metadata_, message, "a link")))) return;
    }
}

std::optional<Member> Group::find(std::string_view name) const {
    if (symbols_) return symbols_->find(name);
    std::optional<Member> found;
    walk(name, [&](Member member) {
        if (member.name == name) found = std::move(member);
        return !found;
    });
    return found;
}

std::vector<Member> Group::members(std::size_t limit) const {
    if (symbols_) return symbols_->members(limit);
    std::vector<Member> members;
    walk(std::nullopt, [&](Member member) {
        if (members.size() < limit) members.push_back(std::move(member));
        return members.size() < limit;
    });
    if (tracks_order_) {
        std::ranges::sort(members, {}, &Member::creation_order);
    } else {
        std::ranges::sort(members, {}, &Member::name);
    }
    return members;
}

}  // namespace hyperslab::hdf5
