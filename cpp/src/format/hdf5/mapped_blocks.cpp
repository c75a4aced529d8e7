#include "format/hdf5/mapped_blocks.hpp"

#include "format/hdf5/mapped_source.hpp"
#include "index/lazy_table.hpp"
#include "index/listing.hpp"
#include "number/convert.hpp"
#include "system/fork_lock.hpp"

namespace hyperslab::hdf5 {
namespace {

/// Virtual datasets within each other multiply their blocks.
constexpr std::size_t max_virtual_blocks = std::size_t{1} << 23;
constexpr std::size_t max_kept_sources = std::size_t{1} << 16;
/// The library decodes whole blocks, so what it reads is cut to this size, or into this many.
constexpr Index library_block_bytes = Index{16} << 20;
constexpr Index max_library_blocks = Index{1} << 12;

Corners all_places(const std::vector<Runs>& axes) {
    Corners places(axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) places.hi(axis) = axes[axis].size();
    return places;
}

/// The box of coordinates around a box of places.
Corners coordinates_of(const std::vector<Runs>& axes, BoxView places) {
    Corners box(axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        box.lo(axis) = axes[axis].coordinate(places.lo(axis));
        box.hi(axis) = axes[axis].coordinate(places.hi(axis) - 1) + 1;
    }
    return box;
}

Corners places_in(const std::vector<Runs>& axes, BoxView box) {
    Corners places(axes.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
        places.lo(axis) = axes[axis].places_before(box.lo(axis));
        places.hi(axis) = axes[axis].places_before(box.hi(axis));
    }
    return places;
}

/// Calls `visit(part)` for the parts of a box of places that lie within one run on every axis, and
/// that share a place with `wanted`.
template <class Visit>
void for_each_run(const std::vector<Runs>& axes, BoxView places, BoxView wanted, Corners& part,
                  const Visit& visit, std::size_t axis = 0) {
    if (axis == axes.size()) return visit(part.view());
    const Index end = std::min(places.hi(axis), wanted.hi(axis));
    for (Index place = std::max(places.lo(axis), wanted.lo(axis)); place < end;) {
        const auto [run_start, run_end] = axes[axis].run_at(place);
        part.lo(axis) = std::max(run_start, places.lo(axis));
        place = part.hi(axis) = std::min(run_end, places.hi(axis));
        for_each_run(axes, places, wanted, part, visit, axis + 1);
    }
}

/// The same places in a selection that differs only in axes of one cell. None if it differs more.
std::optional<Corners> carry_over(BoxView places, const std::vector<Runs>& from,
                                  const std::vector<Runs>& to) {
    Corners carried = all_places(to);
    std::size_t axis = 0;
    for (std::size_t own = 0; own <= to.size(); ++own) {
        if (own < to.size() && to[own].size() == 1) continue;
        while (axis < from.size() && from[axis].size() == 1) ++axis;
        if (own == to.size() || axis == from.size()) {
            return own == to.size() && axis == from.size() ? std::optional(carried) : std::nullopt;
        }
        if (from[axis].size() != to[own].size()) return std::nullopt;
        carried.lo(own) = places.lo(axis);
        carried.hi(own) = places.hi(axis++);
    }
    return carried;
}

bool is_plain_number(const StoredType& type) {
    return type.kind == StoredType::Kind::plain && !type.needs_conversion &&
           type.stored.kind != DataType::Kind::boolean;
}

}  // namespace

/// For a mapping whose two selections are products, and whose cells the core can convert.
class MappedBlocks::Placer {
   public:
    Placer(MappedBlocks& blocks, std::uint32_t number, const std::vector<Runs>& source,
           const std::vector<Runs>& target, const VirtualSource& origin)
        : blocks_(blocks), number_(number), source_(source), target_(target), origin_(origin) {}

    void add_block_by_block() {
        const Corners wanted = places_in(target_, Corners(blocks_.selection_.bounds()).view());
        if (wanted.view().empty()) return;
        const Corners in_source = coordinates_of(source_, to_source(wanted.view()).view());
        const Selection lookup = Selection::of(in_source.view().box());
        const TablePtr array = table_for(origin_.table, lookup);
        const auto add_runs = [&](BoxView box, std::optional<std::uint32_t> block) {
            const Corners places = places_in(source_, box);
            if (places.view().empty()) return;
            Corners part(target_.size());
            for_each_run(target_, to_target(places.view()).view(), wanted.view(), part,
                         [&](BoxView run) { add_run(run, array, block); });
        };

        if (array->type != blocks_.table_.type && array->codecs.empty()) {
            // Nothing is gained by converting plain blocks one by one.
            const Coverage coverage = find_coverage(array, lookup);
            if (coverage.complete() && coverage.overlap_cells() == 0) {
                return add_runs(in_source.view(), std::nullopt);
            }
        }
        const std::vector<std::uint32_t> found = array->find(lookup);
        for (const std::uint32_t block : found) add_runs(array->boxes[block], block);
        if (gaps_show()) return;
        const auto gaps =
            find_uncovered(lookup.space().view(), array->project(lookup, found), SIZE_MAX);
        for (std::size_t i = 0; i < gaps.items.boxes().size(); ++i) {
            add_runs(lookup.unproject(gaps.items.boxes()[i]).view(), std::nullopt);
        }
    }

    /// For a target of one box, whose shape is not the source's. It hides the source's gaps.
    void add_whole() {
        const Corners places = all_places(source_);
        const Selection lookup = Selection::of(coordinates_of(source_, places.view()).view().box());
        if (gaps_show() && table_for(origin_.table, lookup)->find(lookup).empty()) return;
        add_mapped(coordinates_of(target_, all_places(target_).view()).view(), places.view(),
                   false);
    }

   private:
    [[nodiscard]] Corners to_source(BoxView places) const {
        return carry_over(places, target_, source_).value_or(Corners(0));
    }
    [[nodiscard]] Corners to_target(BoxView places) const {
        return carry_over(places, source_, target_).value_or(Corners(0));
    }

    /// In a source's gaps HDF5 gives the source's fill value, which counts as data if it is not the
    /// virtual dataset's own.
    [[nodiscard]] bool gaps_show() const {
        const BlockTable& table = blocks_.table_;
        if (origin_.table->fill_value.empty() && table.fill_value.empty()) return true;
        Bytes theirs = origin_.table->fill_value;
        Bytes ours = table.fill_value;
        theirs.resize(origin_.table->type.size_bytes);
        ours.resize(table.type.size_bytes);
        if (origin_.table->type == table.type) return theirs == ours;
        Bytes converted(ours.size());
        cast_cells(theirs, origin_.table->type, converted, table.type);
        return converted == ours;
    }

    /// `block` is none unless the run lies within one.
    void add_run(BoxView run, const TablePtr& array, std::optional<std::uint32_t> block) {
        const Corners box = coordinates_of(target_, run);
        if (!blocks_.selection_.touches(box.view())) return;
        const Corners places = to_source(run);
        if (!block) return add_mapped(box.view(), places.view(), false);

        // Where the cells are among the block's, and how far they spread.
        const BoxView stored = array->boxes[*block];
        const Corners cells = coordinates_of(source_, places.view());
        Index first = 0;
        Index last = 0;
        for (std::size_t axis = 0; axis < stored.ndim(); ++axis) {
            first = first * stored.count(axis) + cells.view().lo(axis) - stored.lo(axis);
            last = last * stored.count(axis) + cells.view().hi(axis) - 1 - stored.lo(axis);
        }
        BlockRecord record = array->blocks[*block];
        const bool is_coded = record.codec != BlockRecord::plain;
        const Index count = run.size();
        if (array->type != blocks_.table_.type || last + 1 - first != count ||
            (is_coded && count != stored.size())) {
            if (is_coded && !can_decode(array->codecs[record.codec])) {
                return blocks_.add_for_library(Hyperslab::of(box.view()), false, origin_);
            }
            return add_mapped(box.view(), places.view(), is_coded);
        }
        record.offset += first * array->type.size_bytes;
        const auto& others = array->source_storages;
        record.source = blocks_.add_source(array->sources[record.source],
                                           others.empty() ? array->storage : others[record.source]);
        if (is_coded) record.codec = blocks_.add_codec(array->codecs[record.codec]);
        blocks_.add_block(box.view(), record);
    }

    /// If it `is_coded`, the engine takes the block whole and keeps it, so that it is decoded once.
    void add_mapped(BoxView box, BoxView places, bool is_coded) {
        const TablePtr& array = origin_.table;
        const DataType type = blocks_.table_.type;
        std::shared_ptr<const Source> source =
            std::make_shared<MappedSource>(array, source_, places.box(), type);
        if (is_coded) {
            KeptSources dropped;
            const std::scoped_lock lock(fork_lock());
            if (blocks_.kept_.size() == max_kept_sources) dropped.swap(blocks_.kept_);
            source = blocks_.kept_.try_emplace({number_, box.box().start}, source).first->second;
        }
        const auto size_bytes = size_of(places.box().count, type.size_bytes).value_or(UINT64_MAX);
        blocks_.add_block(box, {.stored_bytes = size_bytes,
                                .source = blocks_.add_source(source, array->storage),
                                .codec = is_coded ? blocks_.add_codec({}) : BlockRecord::plain});
    }

    MappedBlocks& blocks_;
    std::uint32_t number_;
    const std::vector<Runs>& source_;
    const std::vector<Runs>& target_;
    const VirtualSource& origin_;
};

void MappedBlocks::add(std::uint32_t number, const Mapping& mapping, const VirtualSource& source,
                       bool is_rough) {
    const Hyperslab& target = mapping.target;
    if (!source.lost.empty()) return add_lost(target, is_rough, source.lost);
    if (!source.table) return add_for_library(target, is_rough, source);

    const BlockTable& array = *source.table;
    Hyperslab settled;
    settled.settle(mapping.source.kind == Hyperslab::Kind::all ? array.shape : ExtentsView());
    const Hyperslab& chosen =
        mapping.source.kind == Hyperslab::Kind::all ? settled : mapping.source;
    if (chosen.size() != target.size() || chosen.ndim() != array.ndim() ||
        !Selection::all(array.shape).space().view().contains(chosen.bounds().view())) {
        return add_lost(target, is_rough,
                        concat("its virtual source ", array.label(), " has the shape ",
                               to_string(array.shape), ", which does not fit what is mapped"));
    }

    const bool is_readable = is_same_type(*source.type, type_) ||
                             (is_plain_number(*source.type) && is_plain_number(type_) &&
                              can_cast(array.type, table_.type));
    const bool are_products =
        target.kind == Hyperslab::Kind::product && chosen.kind == Hyperslab::Kind::product;
    if (are_products && !is_rough) {
        Placer placer(*this, number, chosen.axes, target.axes, source);
        const bool is_one_box = target.bounds().view().size() == target.size();
        if (carry_over(all_places(target.axes).view(), target.axes, chosen.axes)) {
            if (is_readable) return placer.add_block_by_block();
        } else if (is_readable && is_one_box && !source.needs_library) {
            return placer.add_whole();
        }
    }
    // The library would give fill values for what is lost within the source.
    const Selection around = Selection::of(chosen.bounds().view().box());
    const TablePtr held = table_for(source.table, around);
    const std::vector<std::uint32_t> found = held->find(around);
    try {
        for (const std::uint32_t block : found) {
            const BlockRecord& record = held->blocks[block];
            held->sources[record.source]->require(record.offset, record.stored_bytes);
        }
    } catch (const CorruptFileError& error) {
        return add_lost(target, is_rough, error.what());
    }
    if (!found.empty() || !array.fill_value.empty()) add_for_library(target, is_rough, source);
}

template <class Visit>
void MappedBlocks::for_each_box(const Hyperslab& target, bool is_rough, const Visit& visit) const {
    if (is_rough) return visit(target.bounds().view());
    for (std::size_t i = 0; i < target.boxes.size(); ++i) visit(target.boxes[i]);
    if (target.kind != Hyperslab::Kind::product) return;
    const Corners wanted = places_in(target.axes, Corners(selection_.bounds()).view());
    Corners part(target.ndim());
    for_each_run(target.axes, all_places(target.axes).view(), wanted.view(), part,
                 [&](BoxView run) { visit(coordinates_of(target.axes, run).view()); });
}

void MappedBlocks::add_lost(const Hyperslab& target, bool is_rough, const std::string& why) {
    const std::uint32_t source = add_source(lost_source<CorruptFileError>(why), table_.storage);
    for_each_box(target, is_rough, [&](BoxView box) { add_block(box, {.source = source}); });
}

void MappedBlocks::add_for_library(const Hyperslab& target, bool is_rough,
                                   const VirtualSource& source) {
    // Given anything but a local path, the library would read this file in the other's place.
    const bool is_local = &table_.storage->file_system() == local_file_system().get();
    const auto unreachable = lost_source<UnsupportedError>(
        "only the HDF5 library reads this source in another file, and only by a local path");
    const std::uint32_t codec = add_codec({{nullptr, {}, "virtual"}});
    const Index cells = std::max(library_block_bytes / static_cast<Index>(table_.type.size_bytes),
                                 target.size() / max_library_blocks);
    for_each_box(target, is_rough, [&](BoxView box) {
        if (size_of(box.box().count, 1).value_or(UINT64_MAX) > max_extent) {
            throw UnsupportedError(concat(table_.label(), " has a mapping of too many cells"));
        }
        for_each_slab(box, std::max(cells, box.size() / max_library_blocks), [&](BoxView slab) {
            if (!selection_.touches(slab)) return;
            if (!is_local && !source.is_in_own_file) {
                return add_block(slab, {.source = add_source(unreachable, table_.storage)});
            }
            // The cache tells blocks apart by their source.
            add_block(slab,
                      {.source = add_source(memory_source({}), table_.storage), .codec = codec});
        });
    });
}

void MappedBlocks::add_block(BoxView box, const BlockRecord& record) {
    if (table_.blocks.size() == max_virtual_blocks) {
        throw UnsupportedError(
            concat(table_.label(), " has more than ", max_virtual_blocks, " blocks"));
    }
    Index count[max_ndim];
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) count[axis] = box.count(axis);
    table_.add({box.corners(), box.ndim()}, {count, box.ndim()}, record);
}

std::uint32_t MappedBlocks::add_source(std::shared_ptr<const Source> source,
                                       const std::shared_ptr<Storage>& storage) {
    const auto [place, is_new] = source_places_.try_emplace(source.get(), table_.sources.size());
    if (is_new) {
        table_.sources.push_back(std::move(source));
        table_.source_storages.push_back(storage);
    }
    return place->second;
}

std::uint32_t MappedBlocks::add_codec(const Codec& codec) {
    // Sources tend to share their filters.
    const auto recent =
        std::span(table_.codecs).last(std::min<std::size_t>(table_.codecs.size(), 8));
    const auto known = std::ranges::find(recent, codec);
    if (known != recent.end()) return static_cast<std::uint32_t>(&*known - table_.codecs.data());
    table_.codecs.push_back(codec);
    return static_cast<std::uint32_t>(table_.codecs.size() - 1);
}

}  // namespace hyperslab::hdf5
