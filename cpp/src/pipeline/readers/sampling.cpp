#include "pipeline/readers/sampling.hpp"

#include <algorithm>
#include <numeric>

#include "index/coverage.hpp"
#include "pipeline/random.hpp"

namespace hyperslab::pipeline {
namespace {

Extents picked(ExtentsView values, const std::vector<std::size_t>& axes) {
    Extents result;
    for (const std::size_t axis : axes) result.push_back(values[axis]);
    return result;
}

bool has_axes(const Axes& axes, std::size_t ndim) {
    const auto count = static_cast<Index>(ndim);
    return std::ranges::all_of(axes.numbers, [=](Index n) { return n >= -count && n < count; });
}

Extents after(Index first, Extents rest) {
    rest.insert(rest.begin(), first);
    return rest;
}

Patches patches_of(const Division& division) {
    if (!division.time_axis) return {division.shape, division.stride, division.reach_edges};
    return {after(1, division.shape), after(1, division.stride), division.reach_edges};
}

/// The runs of `picks` that lie in a range of times, as starts and counts.
std::vector<std::pair<Index, Index>> picks_within(const Picks& picks, Index start, Index count) {
    if (picks.list.empty()) {
        const auto range = AxisSelection::range(picks.first, picks.count, picks.step);
        const Index first = range.picks_below(start);
        const Index end = range.picks_below(start + count);
        if (first == end) return {};
        return {{first, end - first}};
    }
    std::vector<std::pair<Index, Index>> runs;
    for (Index i = 0; i < picks.size(); ++i) {
        if (picks[i] < start || picks[i] >= start + count) continue;
        if (runs.empty() || runs.back().first + runs.back().second < i) runs.emplace_back(i, 0);
        ++runs.back().second;
    }
    return runs;
}

double bytes_of(const BlockTable& table) {
    return std::accumulate(
        table.shape.begin(), table.shape.end(), static_cast<double>(table.type.size_bytes),
        [](double bytes, Index extent) { return bytes * static_cast<double>(extent); });
}

std::string shape_text(const BlockTable& table) {
    return concat(table.label(), " has the shape ", to_string(table.shape));
}

}  // namespace

std::optional<std::vector<std::size_t>> axes_alike(const Axes& axes, ExtentsView shape,
                                                   ExtentsView model) {
    if (!has_axes(axes, shape.size())) return std::nullopt;
    std::vector<std::size_t> own = axes.resolve(shape.size(), "");
    if (picked(shape, own) != picked(model, axes.resolve(model.size(), ""))) return std::nullopt;
    return own;
}

Sampling::Sampling(Division division)
    : division_(std::move(division)),
      axes_{division_.axes, {}, true},
      lead_(std::ranges::find(division_.constant, false) - division_.constant.begin()),
      patches_(patches_of(division_)) {}

const DatasetPart& Sampling::part(const Place& place, std::size_t dataset, Index time) const {
    const std::vector<DatasetPart>& parts = place.stretch->datasets[dataset];
    if (division_.time_axis || division_.constant[dataset]) return parts.front();
    return parts[place.stretch->picks[place.window * division_.times() + time]];
}

Index Sampling::time_of(const Place& place, Index time) const {
    const Picks& picks = place.stretch->picks;
    if (division_.time_axis) return picks[place.window + time * division_.window_stride];
    return place.stretch->steps[picks[place.window * division_.times() + time]];
}

bool Sampling::has_frames(const BlockTable& table) const {
    return table.ndim() > (division_.time_axis ? 1 : 0);
}

bool Sampling::is_side_data(const Place& place, std::size_t dataset) const {
    return dataset != lead_ &&
           (division_.constant[dataset] || !has_frames(*part(place, dataset, 0).table));
}

std::optional<std::size_t> Sampling::time_axis(const BlockTable& table, std::size_t dataset) const {
    if (!division_.time_axis || division_.constant[dataset]) return std::nullopt;
    const Axes axis{{*division_.time_axis}, {}};
    if (!has_axes(axis, table.ndim())) {
        throw std::invalid_argument(concat(shape_text(table), ", and so no time_axis ",
                                           *division_.time_axis,
                                           "; name it in constant= if it has no time"));
    }
    return axis.resolve(table.ndim(), "").front();
}

Extents Sampling::frame_of(Extents values, const BlockTable& table, std::size_t dataset) const {
    if (const auto axis = time_axis(table, dataset)) {
        values.erase(values.begin() + static_cast<Index>(*axis));
    }
    return values;
}

std::optional<std::vector<std::size_t>> Sampling::shared_axes(const Place& place,
                                                              std::size_t dataset) const {
    const BlockTable& table = *part(place, dataset, 0).table;
    const BlockTable& model = *part(place, lead_, 0).table;
    return axes_alike(axes_, frame_of(table.shape, table, dataset),
                      frame_of(model.shape, model, lead_));
}

std::optional<Box> Sampling::patch(const Place& place, std::size_t dataset) const {
    if (is_side_data(place, dataset) && !shared_axes(place, dataset)) return std::nullopt;
    const BlockTable& table = *part(place, dataset, 0).table;
    Box box{{}, frame_of(table.shape, table, dataset)};
    box.start.resize(box.count.size());
    const std::vector<std::size_t> axes = axes_.resolve(box.count.size(), "");
    for (std::size_t i = 0; i < axes.size(); ++i) {
        box.start[axes[i]] = place.start[i];
        box.count[axes[i]] = division_.shape[i];
    }
    return box;
}

void Sampling::check_window(const Place& place) const {
    const BlockTable& model = *part(place, lead_, 0).table;
    for (std::size_t dataset = 0; dataset < division_.constant.size(); ++dataset) {
        if (division_.constant[dataset]) continue;
        const DatasetPart& first = part(place, dataset, 0);
        const BlockTable& table = *first.table;
        const auto time = time_axis(table, dataset);
        const bool is_cut = !is_side_data(place, dataset);
        if (is_cut && !has_axes(axes_, table.ndim() - (time ? 1 : 0))) {
            throw std::invalid_argument(
                concat(shape_text(table), ", so it cannot be divided along the axes ",
                       to_string(axes_.numbers), time ? ", which do not count time" : ""));
        }
        const bool same_times =
            !time || table.shape[*time] == model.shape[*time_axis(model, lead_)];
        if (!same_times || (is_cut && !shared_axes(place, dataset))) {
            throw std::invalid_argument(
                concat("datasets that are read together must agree on the ",
                       same_times ? "axes " + to_string(axes_.numbers) : "time axis", ", but ",
                       shape_text(model), " and ", table.label(), " has ", to_string(table.shape),
                       time ? "; name those without time in constant=" : ""));
        }
        for (Index i = 1; !time && i < division_.times(); ++i) {
            const DatasetPart& later = part(place, dataset, i);
            if (later.table->shape == table.shape && later.type == first.type) continue;
            throw std::invalid_argument(
                concat("the steps of a window must be stored alike, but ", table.label(), " is ",
                       first.type.name(), " of shape ", to_string(table.shape), " and ",
                       later.table->label(), " is ", later.type.name(), " of shape ",
                       to_string(later.table->shape), "; choose others with steps="));
        }
    }
}

std::vector<Box> Sampling::holes(const Place& place, ExtentsView extents, Gaps& gaps) const {
    const Index stride = division_.window_stride;
    const Index times = division_.times();
    std::vector<Box> found;
    const auto block = [&](const Box& gap, const BlockTable& table, std::size_t dataset,
                           const std::optional<std::vector<std::size_t>>& axes) {
        const std::ptrdiff_t skipped = division_.time_axis ? 1 : 0;
        const Box hole = axes ? Box{picked(frame_of(gap.start, table, dataset), *axes),
                                    picked(frame_of(gap.count, table, dataset), *axes)}
                              : Box{Extents(division_.axes.size(), 0),
                                    {extents.begin() + skipped, extents.end()}};
        if (!division_.time_axis) return found.push_back(hole);
        const auto during = [&](Index first, Index count) {
            found.push_back({after(first, hole.start), after(count, hole.count)});
        };
        const auto time = time_axis(table, dataset);
        if (!time) return during(0, extents[0]);
        for (const auto& [first, count] :
             picks_within(place.stretch->picks, gap.start[*time], gap.count[*time])) {
            // A window with a stride can step over a shorter gap.
            if (count >= stride) {
                during(first - (times - 1) * stride, count + (times - 1) * stride);
            } else {
                for (Index i = 0; i < times; ++i) during(first - i * stride, count);
            }
        }
    };
    for (std::size_t dataset = 0; dataset < division_.constant.size(); ++dataset) {
        const auto axes = shared_axes(place, dataset);
        const bool one_part = division_.time_axis || division_.constant[dataset];
        for (Index time = 0; time < (one_part ? 1 : division_.times()); ++time) {
            const TablePtr& table = part(place, dataset, time).table;
            const auto [entry, is_new] = gaps.try_emplace(table.get());
            if (is_new) entry->second = find_coverage(table, Selection::all(table->shape)).gaps();
            for (const Box& gap : entry->second) block(gap, *table, dataset, axes);
        }
    }
    return found;
}

void Sampling::add(Stretch stretch) {
    const Index windows = division_.time_axis ? 1 : stretch.picks.size() / division_.times();
    if (windows == 0) return;
    for (std::size_t dataset = stretch.datasets.size(); stretches_.empty() && dataset-- > 0;) {
        const BlockTable& table = *stretch.datasets[dataset].front().table;
        if (!division_.constant[dataset] && has_frames(table)) lead_ = dataset;
    }
    first_arrays_.push_back(patches_.arrays());
    const Stretch& added = stretches_.emplace_back(std::move(stretch));
    double bytes = 0;
    for (const std::vector<DatasetPart>& parts : added.datasets) {
        for (const DatasetPart& own : parts) bytes += bytes_of(*own.table);
    }
    total_bytes_ += bytes;
    const BlockTable& first = *added.datasets[lead_].front().table;
    const auto axis = time_axis(first, lead_);
    const Index frames = axis ? first.shape[*axis] : std::ssize(added.steps);
    frame_bytes_ = std::max(frame_bytes_, bytes / static_cast<double>(std::max<Index>(frames, 1)));

    Gaps gaps;
    for (Index window = 0; window < windows; ++window) {
        const Place place{&added, window, {}};
        check_window(place);
        const BlockTable& table = *part(place, lead_, 0).table;
        const Extents frame = frame_of(table.shape, table, lead_);
        Extents extents = picked(frame, axes_.resolve(frame.size(), ""));
        if (division_.time_axis) {
            const Index span = (division_.times() - 1) * division_.window_stride;
            extents = after(std::max<Index>(added.picks.size() - span, 0), std::move(extents));
        }
        const bool checks = division_.written_only && cell_count(extents) > 0;
        patches_.add(extents, checks ? holes(place, extents, gaps) : std::vector<Box>());
    }
}

bool Sampling::rereads() const {
    const auto span = static_cast<double>(division_.window * division_.window_stride + 1);
    const bool slides = division_.in_order && span * frame_bytes_ <= BlockCache::default_bytes;
    return division_.window > 1 && (slides || total_bytes_ <= BlockCache::process_bytes);
}

Sampling::Place Sampling::at(const Draw& draw) const {
    const std::optional<std::uint64_t>& seed = division_.random_seed;
    Patches::Place found =
        patches_.at(seed ? Random(*seed).branch(draw.pass).branch(draw.id).below(size()) : draw.id);
    const auto first = std::ranges::upper_bound(first_arrays_, found.array) - 1;
    Place place{&stretches_[first - first_arrays_.begin()],
                static_cast<Index>(found.array - *first), std::move(found.start)};
    if (division_.time_axis) {
        place.window = place.start.front();
        place.start.erase(place.start.begin());
    }
    return place;
}

}  // namespace hyperslab::pipeline
