#include "api/calls.hpp"

#include "api/together.hpp"
#include "index/composed.hpp"
#include "system/threads.hpp"

namespace hyperslab {

ReadOptions with_threads(ReadOptions options, const Communicator& comm) {
    if (options.threads <= 0) {
        options.threads = std::min(default_threads(), default_threads(comm.ranks_on_node()));
    }
    return options;
}

std::string describe(const Box& box) {
    return concat("start ", to_string(box.start), ", count ", to_string(box.count));
}

TablePtr begin_call(const Communicator& comm, const char* call, const Array& array,
                    const std::string& arguments, const ReadOptions& options) {
    require_same(comm, concat(call, "(", array.table()->label(), ", ", arguments, ", on_gap ",
                              static_cast<int>(options.on_gap), ", on_overlap ",
                              static_cast<int>(options.on_overlap), ", fill_value with checksum ",
                              digest(options.fill_value), ")"));
    return array.shared(comm);
}

Selection select_region(TablePtr& table, const Box& region) {
    if (!table->local) {
        Selection selection = Selection::of(region);
        selection.check_within(table->shape);
        return selection;
    }
    table = join_blocks(table);
    return Selection::all(table->shape);
}

}  // namespace hyperslab
