#include "format/bp/write/stand_ins.hpp"

#include <unordered_set>

#include "codec/adios_encoders.hpp"
#include "comm/messages.hpp"

namespace hyperslab::bp {
namespace {

enum class Listed : std::uint8_t { global_array, local_array, value };

void put_entry(Bytes& message, const std::string& name, const Bytes& body) {
    put_text(message, name);
    put_bytes(message, body);
}

Bytes entries_of(const StepToWrite& step) {
    Bytes message;
    for (const ArrayToWrite& array : step.arrays) {
        Bytes body;
        put(body, array.local ? Listed::local_array : Listed::global_array);
        put(body, array.type);
        put(body, bool(array.encoder));
        for (const Index extent : array.shape) put(body, extent);
        put_entry(message, array.name, body);
    }
    for (const auto& [name, value] : step.values) {
        Bytes body;
        put(body, Listed::value);
        put(body, value.type);
        put_bytes(body, value.numbers);
        for (const std::string& text : value.strings) put_text(body, text);
        put_entry(message, name, body);
    }
    return message;
}

/// Those of the lowest rank that has each name.
Bytes first_entries(const std::vector<Bytes>& ranks) {
    Bytes merged;
    std::unordered_set<std::string> seen;
    for (const Bytes& bytes : ranks) {
        for (Cursor message = open_message(bytes); message.remaining() > 0;) {
            const auto [name, is_new] = seen.insert(take_text(message));
            const Bytes body = take_bytes(message);
            if (is_new) put_entry(merged, *name, body);
        }
    }
    return merged;
}

}  // namespace

StepToWrite stand_ins(const Communicator& comm, const StepToWrite& own,
                      const std::function<bool(const std::string&)>& has_listed) {
    StepToWrite added;
    if (comm.size() == 1) return added;
    Bytes all = first_entries(gather(comm, entries_of(own)));
    broadcast(comm, all, 0);
    std::unordered_set<std::string_view> own_names;
    for (const ArrayToWrite& array : own.arrays) own_names.insert(array.name);
    for (const auto& value : own.values) own_names.insert(value.first);

    for (Cursor message = open_message(all); message.remaining() > 0;) {
        std::string name = take_text(message);
        Cursor body = message.part(message.u64());
        const auto kind = body.read<Listed>();
        const bool is_needed =
            has_listed(name) || (comm.rank() == 0 && kind == Listed::global_array);
        if (!is_needed || own_names.contains(name)) continue;
        const auto type = body.read<DataType>();
        if (kind == Listed::value) {
            AttributeValue value{type, false, take_bytes(body)};
            if (body.remaining() > 0) value.strings.push_back(take_text(body));
            added.values.emplace_back(std::move(name), std::move(value));
            continue;
        }
        ArrayToWrite array{std::move(name), type, {}, kind == Listed::local_array};
        if (body.read<bool>()) array.encoder = codec::encode_adios_null;
        while (body.remaining() > 0) array.shape.push_back(body.read<Index>());
        added.arrays.push_back(std::move(array));
    }
    return added;
}

}  // namespace hyperslab::bp
