#pragma once

#include <string>

#include "format/catalog.hpp"
#include "format/hdf5/fields.hpp"

namespace hyperslab::hdf5 {

/// A name in a group.
struct Member {
    std::string name;
    Link::Kind kind = Link::Kind::hard;
    /// Of a hard link's object.
    Address address = no_address;
    /// The path of a soft link. An external one has a file's name, a zero byte and a path.
    std::string target{};
    std::uint64_t creation_order = 0;
};

}  // namespace hyperslab::hdf5
