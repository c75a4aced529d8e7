#include "api/iterations.hpp"

#include "io/name_pattern.hpp"

namespace hyperslab {
namespace {

std::optional<std::string> root_text(const Store& store, const std::string& name) {
    const std::optional<AttributeValue> value = store.attribute("", name, {});
    if (!value) return std::nullopt;
    const std::vector<std::string> texts = texts_of(*value);
    return texts.empty() ? "" : texts[0];
}

std::string base_of(const Store& store, bool is_numbered) {
    const std::string base_path = root_text(store, "basePath").value_or("/data/%T/");
    std::string base = normal_path(base_path);
    const bool has_number = base.ends_with("/%T");
    if (has_number) base.resize(base.size() - 3);
    if (base.empty() || base.find("%T") != base.npos || (is_numbered && !has_number)) {
        throw UnsupportedError(concat(store.name(), ": the basePath ", base_path,
                                      " names no iterations; read the file by itself"));
    }
    return base;
}

/// The iterations that openPMD-api says it has put in a step.
std::vector<std::uint64_t> snapshots(const Store& store, const std::string& base, Step step) {
    const std::optional<AttributeValue> value = store.attribute(base, "snapshot", step);
    return value ? counts_of(*value) : std::vector<std::uint64_t>();
}

/// Attributes linger in later steps, so only a dataset shows that a step wrote a group.
bool has_cells(const Store& store, const std::string& path, Step step) {
    const std::optional<Entry> entry = store.find(path, step);
    if (!entry || entry->kind != Entry::Kind::group) return entry.has_value();
    return std::ranges::any_of(store.members(path, step), [&](const std::string& name) {
        return has_cells(store, join_path(path, name), step);
    });
}

}  // namespace

std::string Place::stored_path(const std::string& shown) const {
    const bool is_inside = !base.empty() && (shown == base || shown.starts_with(base + "/"));
    return is_inside ? group + shown.substr(base.size()) : shown;
}

std::vector<Place> Iterations::find_new(const Store& store) {
    const Step step_count = store.status().step_count;
    std::vector<Place> places;
    if (store.has_steps() && steps_seen_ == step_count) return places;
    if (!root_text(store, "openPMD")) {
        for (Step step = steps_seen_; step < step_count; ++step) places.push_back({step, {step}});
    } else if (root_text(store, "iterationEncoding") == "variableBased") {
        const std::string base = base_of(store, false);
        for (Step step = steps_seen_; step < step_count; ++step) {
            if (!store.find(base, step)) continue;
            std::vector<std::uint64_t> numbers = snapshots(store, base, step);
            if (numbers.empty()) numbers.push_back(step);
            for (const std::uint64_t number : numbers)
                places.push_back({number, {step}, base, base});
        }
    } else {
        add_groups(store, base_of(store, true), step_count, places);
    }
    steps_seen_ = step_count;
    return places;
}

void Iterations::add_groups(const Store& store, const std::string& base, Step step_count,
                            std::vector<Place>& places) {
    for (Step step = steps_seen_; store.has_steps() && step < step_count; ++step) {
        for (const std::uint64_t number : snapshots(store, base, step)) {
            const std::string group = join_path(base, std::to_string(number));
            const auto earlier = groups_.find(number);
            if (earlier == groups_.end() && store.find(group, {})) {
                places.push_back(groups_[number] = {number, {StepView()}, base, group});
            } else if (earlier != groups_.end() && has_cells(store, group, step)) {
                earlier->second.views.insert(earlier->second.views.begin(), step);
                places.push_back(earlier->second);
            }
        }
    }
    if (store.find(base, {}).value_or(Entry{Entry::Kind::declined}).kind != Entry::Kind::group)
        return;
    std::map<std::uint64_t, Place> unnamed;
    for (const std::string& name : store.members(base, {})) {
        const std::optional<std::uint64_t> number = parse_iteration(name);
        if (number && !groups_.contains(*number)) {
            unnamed[*number] = {*number, {StepView()}, base, join_path(base, name)};
        }
    }
    for (const auto& [number, place] : unnamed) places.push_back(groups_[number] = place);
}

Place place_in_own_file(const Store& store, std::uint64_t number) {
    if (store.status().step_count == 0) {
        throw UnfinishedError(concat(store.name(), " does not hold iteration ", number,
                                     ": its writer is still running, or was killed"));
    }
    if (!root_text(store, "openPMD")) return {number};
    const std::string base = base_of(store, false);
    const std::string own = join_path(base, std::to_string(number));
    if (store.find(own, {})) return {number, {StepView()}, base, own};
    const std::vector<Place> held = Iterations().find_new(store);
    const auto same = std::ranges::find(held.rbegin(), held.rend(), number, &Place::number);
    if (same == held.rend()) {
        throw CorruptFileError(concat(store.name(), " does not hold iteration ", number));
    }
    return *same;
}

}  // namespace hyperslab
