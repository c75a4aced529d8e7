#include "api/delivery.hpp"

#include <algorithm>

#include "geometry/copy.hpp"
#include "hyperslab/error.hpp"
#include "number/convert.hpp"

namespace hyperslab {

std::string type_name(const DataType& type) {
    return concat(std::string(1, static_cast<char>(type.kind)), type.size_bytes);
}

bool can_hold(const DataType& wanted, const DataType& stored) {
    using enum DataType::Kind;
    return wanted.size_bytes == stored.size_bytes &&
           (wanted.kind == stored.kind || wanted.kind == opaque ||
            (stored.kind == boolean && wanted.kind == unsigned_integer));
}

bool can_deliver(const DataType& stored, const DataType& wanted) {
    return can_hold(wanted, stored) || can_cast(stored, wanted);
}

void deliver_cells(BytesView from, DataType stored, MutableBytesView to, DataType wanted) {
    if (!can_hold(wanted, stored)) return cast_cells(from, stored, to, wanted);
    if (from.data() != to.data()) std::ranges::copy(from, to.begin());
    if (stored.swapped) {
        swap_bytes(to, stored.size_bytes / (stored.kind == DataType::Kind::complex ? 2 : 1));
    }
}

}  // namespace hyperslab
