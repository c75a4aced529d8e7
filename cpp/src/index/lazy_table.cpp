#include "index/lazy_table.hpp"

#include "system/fork_lock.hpp"

namespace hyperslab {
namespace {

TablePtr under_lock(const TablePtr& shared) {
    const std::scoped_lock lock(fork_lock());
    return shared;
}

}  // namespace

TablePtr lazy_table(BlockTable model, std::shared_ptr<const BlockFinder> finder) {
    model.finder = std::move(finder);
    model.lazy = true;
    return std::make_shared<const BlockTable>(std::move(model));
}

TablePtr whole_table(const TablePtr& table) {
    if (!table->finder) return table;
    if (TablePtr known = under_lock(table->finder->whole_)) return known;
    const TablePtr built = table->finder->find(Selection::all(table->shape));
    ++table->storage->counters().tables_built;
    const std::scoped_lock lock(fork_lock());
    TablePtr& whole = table->finder->whole_;
    if (!whole) whole = built;
    return whole;
}

bool has_whole(const BlockTable& table) {
    return !table.finder || under_lock(table.finder->whole_);
}

TablePtr table_for(const TablePtr& table, const Selection& selection) {
    if (!table->finder) return table;
    selection.check_within(table->shape);
    if (const auto& known = table->known_box) {
        const Box bounds = selection.bounds();
        if (intersection(*known, bounds) == bounds) return table;
    }
    if (selection.covers(table->shape)) return whole_table(table);
    if (TablePtr known = under_lock(table->finder->whole_)) return known;
    const std::shared_ptr<BlockTable> part = table->finder->find(selection);
    part->finder = table->finder;
    if (selection.dense()) part->known_box = selection.bounds();
    return part;
}

}  // namespace hyperslab
