#include "reduce/axis_reducer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "comm/messages.hpp"
#include "number/convert.hpp"
#include "reduce/fold.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t band_bytes = std::size_t{8} << 20;
constexpr Index run_cells = Index{1} << 17;

Grouping single_picks(BoxView box) {
    Grouping grouping;
    for (std::size_t axis = 0; axis < box.ndim(); ++axis) {
        grouping.push_back(AxisGroups::runs(box.hi(axis)));
    }
    return grouping;
}

Extents result_strides(const Grouping& grouping) {
    Extents shape(grouping.size());
    std::ranges::transform(grouping, shape.begin(), &AxisGroups::count);
    return ArrayView::dense(nullptr, shape, 1).strides;
}

/// Clears the flags of NaNs, and returns whether there are any. The flags are set first if `fresh`.
template <class Real>
bool flag_nans(std::span<const Real> values, std::uint8_t* flags, bool fresh) {
    unsigned nans = 0;
    vectorised([&] {
        unsigned found = 0;
        for (const Real value : values) found |= std::isnan(value) ? 1U : 0U;
        nans = found;
    });
    if (nans == 0) return false;
    if (fresh) std::fill_n(flags, values.size(), 1);
    vectorised([values, flags] {
        for (std::size_t i = 0; i < values.size(); ++i) flags[i] &= std::isnan(values[i]) ? 0 : 1;
    });
    return true;
}

}  // namespace

Op op_named(const std::string& name) {
    static const std::map<std::string, Op> ops{
        {"sum", Op::sum}, {"mean", Op::mean}, {"min", Op::min},    {"max", Op::max},
        {"var", Op::var}, {"std", Op::std},   {"count", Op::count}};
    return ops.at(name);
}

AxisReducer::AxisReducer(AxisReduction reduction, std::size_t total_bytes)
    : Reducer({reduction.type}, reduction.weighted),
      reduction_(std::move(reduction)),
      total_bytes_(total_bytes),
      slots_(reduction_.slots) {}

Corners AxisReducer::as_stored(BoxView box) const {
    Corners stored(box);
    for (std::size_t axis = 0; column_major_ && axis < box.ndim(); ++axis) {
        stored.lo(axis) = box.lo(box.ndim() - 1 - axis);
        stored.hi(axis) = box.hi(box.ndim() - 1 - axis);
    }
    return stored;
}

BoxList AxisReducer::find_bands(const BlockTable& table, const Selection& selection,
                                bool column_major) {
    Grouping& grouping = reduction_.grouping;
    if (!strides_.empty() || !std::ranges::equal(grouping, selection.axes, {}, &AxisGroups::picks,
                                                 &AxisSelection::count)) {
        throw std::invalid_argument("the reduction does not fit the selection");
    }
    BoxList bands =
        cut_into_bands(grouping, table, selection, static_cast<Index>(band_bytes / total_bytes_));
    strides_ = result_strides(grouping);
    column_major_ = column_major;
    if (column_major_) {
        std::ranges::reverse(grouping);
        std::ranges::reverse(strides_);
    }
    return bands;
}

void AxisReducer::start(BoxView band) {
    band_ = groups_of(reduction_.grouping, as_stored(band).view());
    left_out_.clear();
    clear_totals(band_.view().size());
}

void AxisReducer::for_each_run(const Tile& tile, BoxView picks, Slot& slot, bool counts_left_out,
                               const std::function<void(const Run&)>& use) const {
    const DataType& type = reduction_.type;
    const bool has_nans = reduction_.skip_nans && type.kind == DataType::Kind::real;
    const bool has_halves = type.kind == DataType::Kind::real && type.size_bytes == sizeof(Half);
    const CellMask* const kept = tile.kept;
    Index first = 0;
    for_each_slab(picks, run_cells, [&](BoxView slab) {
        const Index count = slab.size();
        const Rows rows(reduction_.grouping, slab, slot.groups.view());
        Run run{rows, static_cast<std::size_t>(count), nullptr, nullptr, nullptr};
        // Room for unpacked cells, floats, weights and flags, each aligned.
        const std::size_t room = (count | 15) + 1;
        const bool needs_room = kept != nullptr || has_nans || has_halves;
        const Scratch memory(needs_room ? room * (type.size_bytes + 13) : 0);
        const auto part = [&](std::size_t skipped) {
            return memory.data() + room * (type.size_bytes + skipped);
        };
        if (kept != nullptr) {
            kept->unpack(first, count, tile.columns[0].data(), memory.data(), type.size_bytes);
            kept->write_flags(first, count, reinterpret_cast<std::uint8_t*>(part(12)));
            run.cells = memory.data();
            run.kept = reinterpret_cast<std::uint8_t*>(part(12));
            if (weighted()) {
                kept->unpack(first, count, reinterpret_cast<const std::byte*>(tile.weights),
                             part(4), sizeof(double));
                run.weights = reinterpret_cast<double*>(part(4));
            }
        } else {
            run.cells = tile.columns[0].data() + first * type.size_bytes;
            if (weighted()) run.weights = tile.weights + first;
        }
        if (has_halves) {
            convert(run.cells, Number::float16, part(0), Number::float32, count);
            run.cells = part(0);
        }
        if (has_nans) {
            with_folded_type(type, [&]<class Real>(Real) {
                if constexpr (std::is_floating_point_v<Real>) {
                    auto* const flags = reinterpret_cast<std::uint8_t*>(part(12));
                    if (flag_nans<Real>({reinterpret_cast<const Real*>(run.cells), run.count},
                                        flags, run.kept == nullptr)) {
                        run.kept = flags;
                    }
                }
            });
        }
        if (run.kept != nullptr && counts_left_out) {
            slot.left_out.resize(slot.groups.view().size());
            fold_rows<Counting>(
                rows, slot.left_out.data(), nullptr,
                [flags = run.kept](Index cell, Index /*group*/) { return Index{1} - flags[cell]; });
        }
        use(run);
        first += count;
    });
}

void AxisReducer::add(std::size_t slot_number, const Tile& tile) {
    Slot& slot = slots_[slot_number];
    const Corners picks = as_stored(tile.box);
    slot.groups = groups_of(reduction_.grouping, picks.view());
    slot.left_out.clear();
    slot.has_cells = !tile.columns[0].empty();
    if (slot.has_cells && !tile.uniform) {
        if (picks.view().size() > INT32_MAX) {
            throw UnsupportedError("a block of 2^31 cells or more cannot be reduced along axes");
        }
        bool is_first_pass = true;
        return fold(slot_number, slot.groups.view().size(), [&](const auto& use) {
            for_each_run(tile, picks.view(), slot, std::exchange(is_first_pass, false), use);
        });
    }

    count_picks(reduction_.grouping, slot.groups.view(), picks.view(), slot.left_out);
    if (!slot.has_cells) return;
    with_number_type(reduction_.type, [&]<class Stored>(Stored) {
        const auto cell = static_cast<Folded<Stored>>(load_number<Stored>(tile.columns[0], 0));
        slot.has_cells = !(reduction_.skip_nans && std::isnan(cell));
        if (!slot.has_cells) return;
        repeat(slot_number, reinterpret_cast<const std::byte*>(&cell), slot.left_out);
        slot.left_out.clear();
    });
}

void AxisReducer::settle(std::size_t slot_number) {
    const Slot& slot = slots_[slot_number];
    const Rows rows(single_picks(band_.view()), slot.groups.view(), band_.view());
    if (slot.has_cells) merge_slot(slot_number, rows);
    if (slot.left_out.empty()) return;
    left_out_.resize(band_.view().size());
    const Index* next = slot.left_out.data();
    for (const Index place : rows.places) {
        for (Index i = 0; i < rows.length; ++i) left_out_[place + i] += *next++;
    }
}

void AxisReducer::finish(const Communicator& comm) {
    merge_ranks(comm);
    std::int64_t ranks_leaving_out = left_out_.empty() ? 0 : 1;
    add_up(comm, {&ranks_leaving_out, 1});
    if (ranks_leaving_out > 0) left_out_.resize(band_.view().size());
    add_up(comm, left_out_);

    constexpr Index written_groups = 2048;
    const Corners picks = picks_of(reduction_.grouping, band_.view());
    std::vector<Index> counts;
    std::size_t done = 0;
    for_each_slab(band_.view(), written_groups, [&](BoxView slab) {
        count_picks(reduction_.grouping, slab, picks.view(), counts);
        for (std::size_t i = 0; !left_out_.empty() && i < counts.size(); ++i)
            counts[i] -= left_out_[done + i];
        // Rows along the last axis that has several groups.
        std::size_t ndim = slab.ndim();
        while (ndim > 0 && slab.count(ndim - 1) == 1) --ndim;
        const Index length = ndim > 0 ? slab.count(ndim - 1) : 1;
        const Index stride = ndim > 0 ? strides_[ndim - 1] : 0;
        ExtentsView rest = counts;
        for_each_slab(slab, length, [&](BoxView row) {
            const Index first =
                std::inner_product(strides_.begin(), strides_.end(), row.corners(), Index{0});
            Output out(*this, first, stride);
            write(done, rest.first(length), out);
            for (Index i = 0; reduction_.empty != nullptr && i < length; ++i) {
                reduction_.empty[first + i * stride] = static_cast<std::byte>(rest[i] == 0);
            }
            rest = rest.subspan(length);
            done += length;
        });
    });
}

void AxisReducer::reduce_whole(BytesView cells) {
    const Grouping& grouping = reduction_.grouping;
    strides_ = result_strides(grouping);
    Corners all(grouping.size());
    for (std::size_t axis = 0; axis < grouping.size(); ++axis) all.hi(axis) = grouping[axis].picks;
    if (groups_of(grouping, all.view()).view().empty()) return;
    start(all.view());
    if (!cells.empty()) {
        for_each_slab(all.view(), INT32_MAX, [&](BoxView slab) {
            const BytesView column = cells.first(slab.size() * reduction_.type.size_bytes);
            cells = cells.subspan(column.size());
            add(0, {slab, {&column, 1}});
            settle(0);
        });
    }
    finish(*serial_communicator());
}

template <class Value>
void AxisReducer::Output::put(std::span<const Value> values) {
    with_number_type(reducer_.reduction_.result_type, [&]<class Result>(Result) {
        auto* const result = reinterpret_cast<Result*>(reducer_.reduction_.result);
        Index place = first_;
        for (const Value value : values) {
            if constexpr (std::is_same_v<Result, Half>) {
                result[place] = to_half(static_cast<double>(value));
            } else if constexpr (std::is_floating_point_v<Result>) {
                result[place] = static_cast<Result>(value);
            } else if constexpr (std::is_same_v<Value, Wide>) {
                result[place] = static_cast<Result>(value);
                if (result[place] != value) reducer_.overflows_.emplace_back(place, value);
            }
            place += stride_;
        }
        first_ = place;
    });
}

template void AxisReducer::Output::put(std::span<const double>);
template void AxisReducer::Output::put(std::span<const long double>);
template void AxisReducer::Output::put(std::span<const Wide>);

}  // namespace hyperslab
