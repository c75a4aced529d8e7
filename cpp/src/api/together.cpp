#include "api/together.hpp"

#include <new>
#include <stdexcept>

#include "comm/agreement.hpp"
#include "comm/messages.hpp"
#include "index/coverage.hpp"

namespace hyperslab {
namespace {

enum class Kind : std::uint8_t {
    coverage,
    unfinished,
    corrupt_file,
    unsupported,
    system,
    invalid_argument,
    out_of_range,
    bad_alloc,
    other,
};

Bytes pack(const std::exception& error, const std::string& prefix) {
    Bytes message;
    put_text(message, prefix + error.what());
    if (const auto* gap = dynamic_cast<const CoverageError*>(&error)) {
        put(message, Kind::coverage);
        put_box(message, Corners(gap->coverage().state().selection.bounds()).view());
    } else if (const auto* system = dynamic_cast<const SystemError*>(&error)) {
        put(message, Kind::system);
        put(message, system->code());
        put_text(message, system->path());
    } else if (dynamic_cast<const UnfinishedError*>(&error) != nullptr) {
        put(message, Kind::unfinished);
    } else if (dynamic_cast<const CorruptFileError*>(&error) != nullptr) {
        put(message, Kind::corrupt_file);
    } else if (dynamic_cast<const UnsupportedError*>(&error) != nullptr) {
        put(message, Kind::unsupported);
    } else if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr) {
        put(message, Kind::invalid_argument);
    } else if (dynamic_cast<const std::out_of_range*>(&error) != nullptr) {
        put(message, Kind::out_of_range);
    } else if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
        put(message, Kind::bad_alloc);
    } else {
        put(message, Kind::other);
    }
    return message;
}

[[noreturn]] void throw_unpacked(const Bytes& bytes, const TablePtr& table) {
    Cursor message = open_message(bytes);
    const std::string text = take_text(message);
    switch (message.read<Kind>()) {
        case Kind::coverage: {
            const Box box = take_box(message, table->ndim()).view().box();
            throw CoverageError(text, find_coverage(table, Selection::of(box)));
        }
        case Kind::system: {
            const int code = message.read<int>();
            throw SystemError(code, take_text(message), text);
        }
        case Kind::unfinished:
            throw UnfinishedError(text);
        case Kind::corrupt_file:
            throw CorruptFileError(text);
        case Kind::unsupported:
            throw UnsupportedError(text);
        case Kind::invalid_argument:
            throw std::invalid_argument(text);
        case Kind::out_of_range:
            throw std::out_of_range(text);
        case Kind::bad_alloc:
            throw std::bad_alloc();
        default:
            throw Error(text);
    }
}

/// The message of the lowest rank that has one, or none.
Bytes lowest_message(const Communicator& comm, Bytes message) {
    std::int64_t lowest = message.empty() ? comm.size() : comm.rank();
    comm.all_reduce({&lowest, 1}, Communicator::Reduction::minimum);
    if (lowest < comm.size()) broadcast(comm, message, static_cast<int>(lowest));
    return message;
}

}  // namespace

void together(const Communicator& comm, const TablePtr& table, const std::function<void()>& work) {
    if (comm.size() == 1) return work();
    Bytes failure;
    try {
        work();
    } catch (const PeerFailure&) {  // NOLINT(bugprone-empty-catch): that rank is about to tell why
    } catch (const std::exception& error) {
        failure = pack(error, rank_prefix(comm));
    }
    failure = lowest_message(comm, std::move(failure));
    if (!failure.empty()) throw_unpacked(failure, table);
}

Bytes from_root(const Communicator& comm, const std::function<void(Bytes&)>& write) {
    Bytes message;
    together(comm, nullptr, [&] {
        if (comm.rank() == 0) write(message);
    });
    broadcast(comm, message, 0);
    return message;
}

void require_same(const Communicator& comm, const std::string& call) {
    Bytes message;
    put_text(message, call);
    broadcast(comm, message, 0);
    together(comm, nullptr, [&] {
        Cursor cursor = open_message(message);
        if (const std::string first = take_text(cursor); first != call) {
            throw std::invalid_argument(
                concat("all ranks must make the same collective call with the same arguments, but ",
                       "this one calls ", call, " and rank 0 calls ", first));
        }
    });
}

}  // namespace hyperslab
