#include "api/array.hpp"

#include "api/together.hpp"
#include "index/lazy_table.hpp"

namespace hyperslab {

Array::Array(const Node& node) : store_(node.store), path_(node.path()), entry_(node.entry) {
    if (entry_.description) {
        type_ = entry_.description->stored_type;
        has_index_ = entry_.description->has_index;
    }
    first_ = store_->use([&](Catalog& catalog) {
        return catalog.table(entry_.id, entry_.step.value_or(0), path_, {});
    });
}

Array::Array(const Array& whole, std::size_t block)
    : store_(whole.store_),
      entry_(whole.entry_),
      type_(whole.type_),
      first_(single_block(*whole.whole(), block)) {}

TablePtr Array::table() const {
    const std::scoped_lock lock(mutex_);
    return shared_ ? shared_ : first_;
}

TablePtr Array::whole() const { return whole_table(table()); }

TablePtr Array::shared(const Communicator& comm) const {
    if (comm.size() == 1 || !has_index_) return whole();
    std::int64_t all_have_it = has_whole(*table()) ? 1 : 0;
    comm.all_reduce({&all_have_it, 1}, Communicator::Reduction::minimum);
    if (all_have_it != 0) return whole();
    const Bytes index = from_root(comm, [&](Bytes& message) {
        message = store_->use([&](Catalog& catalog) { return catalog.read_index(entry_.id); });
    });
    together(comm, nullptr, [&] {
        const TablePtr made = whole_table(store_->use(
            [&](Catalog& catalog) { return catalog.table(entry_.id, 0, path_, index); }));
        const std::scoped_lock lock(mutex_);
        shared_ = made;
    });
    return table();
}

bool Array::is_text() const {
    return type_ ? type_->is_text() : stored_type().kind == DataType::Kind::text;
}

Cells Array::convert(BytesView stored) const {
    if (type_)
        return store_->use([&](Catalog& catalog) { return catalog.convert(entry_.id, stored); });
    return {std::make_shared<const StoredType>(StoredType{.stored = stored_type()}), std::nullopt,
            Bytes(stored.begin(), stored.end())};
}

}  // namespace hyperslab
