#include "pipeline/readers/dataset_reader.hpp"

#include "index/coverage.hpp"
#include "pipeline/random.hpp"
#include "pipeline/sample_order.hpp"
#include "read/read.hpp"

namespace hyperslab::pipeline {
namespace {

std::vector<std::size_t> patch_axes(const Sampling& sampling, const BlockTable& table) {
    if (sampling.axes.all()) return {};
    try {
        return sampling.axes.resolve(table.ndim(), "");
    } catch (const std::invalid_argument&) {
        throw std::invalid_argument(concat(table.label(), " has the shape ", to_string(table.shape),
                                           ", so it cannot be divided along the axes ",
                                           to_string(sampling.axes.numbers)));
    }
}

Extents picked(const Extents& values, const std::vector<std::size_t>& axes) {
    Extents result;
    for (const std::size_t axis : axes) result.push_back(values[axis]);
    return result;
}

void read_sample(const Sampling& sampling, const std::vector<DatasetPart>& parts,
                 const Region& region, Inputs inputs, Task& task) {
    const Draw draw = Draw::of(*inputs[0]);
    const Patches::Place place =
        sampling.patches.at(sampling.random_seed ? Random(*sampling.random_seed)
                                                       .branch(draw.pass)
                                                       .branch(draw.id)
                                                       .below(sampling.patches.size())
                                                 : draw.id);
    const DatasetPart& part = parts.at(place.array);
    const BlockTable& table = *part.table;
    const std::vector<std::size_t> axes = patch_axes(sampling, table);
    Box patch{Extents(table.ndim(), 0), table.shape};
    for (std::size_t i = 0; i < axes.size(); ++i) {
        patch.start[axes[i]] = place.start[i];
        patch.count[axes[i]] = sampling.patches.shape()[i];
    }
    task.result.source = table.label();
    if (!axes.empty()) {
        task.result.source +=
            sampling.rows ? concat(" [", place.start[0], "]") : concat(" ", to_string(patch));
    }

    const std::size_t hidden = sampling.rows ? 1 : 0;
    const ExtentsView shape = ExtentsView(patch.count).subspan(hidden);
    const auto read_box = [&](const Box& inside, ArrayView out) {
        Box box = patch;
        for (std::size_t axis = 0; axis < inside.ndim(); ++axis) {
            box.start[hidden + axis] += inside.start[axis];
            box.count[hidden + axis] = inside.count[axis];
        }
        if (sampling.rows) {
            out.strides.insert(out.strides.begin(), static_cast<Index>(task.result.size_bytes()));
        }
        if (part.fallback) return part.fallback(box, out);
        ReadOptions options = part.options;
        options.threads = task.threads;
        task.warnings = read(part.table, Selection::of(box), out, options);
    };
    cut(region.resolve(shape, "", inputs[1], inputs[2]), shape, part.type, inputs[3], task,
        read_box);
}

}  // namespace

void Sampling::add(std::span<const TablePtr> tables, bool written_only) {
    const BlockTable& first = *tables.front();
    const Extents extents = picked(first.shape, patch_axes(*this, first));
    std::vector<Box> holes;
    for (const TablePtr& table : tables) {
        const std::vector<std::size_t> own = patch_axes(*this, *table);
        if (picked(table->shape, own) != extents) {
            throw std::invalid_argument(concat(
                "datasets that are read together must agree on the axes ", to_string(axes.numbers),
                ", but ", first.label(), " has the shape ", to_string(first.shape), " and ",
                table->label(), " has ", to_string(table->shape)));
        }
        if (!written_only) continue;
        for (const Box& gap : find_coverage(table, Selection::all(table->shape)).gaps()) {
            holes.push_back({picked(gap.start, own), picked(gap.count, own)});
        }
    }
    patches.add(extents, holes);
}

Operator dataset_reader(std::shared_ptr<const Sampling> sampling, std::vector<DatasetPart> parts,
                        Region region) {
    return {
        [sampling = std::move(sampling), parts = std::move(parts), region = std::move(region)](
            Inputs inputs, Task& task) { read_sample(*sampling, parts, region, inputs, task); }};
}

}  // namespace hyperslab::pipeline
