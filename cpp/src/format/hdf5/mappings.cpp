#include "format/hdf5/mappings.hpp"

#include "format/hdf5/checksum.hpp"

namespace hyperslab::hdf5 {
namespace {

constexpr std::string_view mapping_list = "the mappings of a virtual dataset";

std::vector<Mapping> parse_mappings(const Metadata& metadata, Fields stored) {
    enum : std::uint8_t { earlier_file = 1, earlier_dataset = 2, own_file = 4 };
    Fields fields = stored.part(stored.remaining() - checksum_bytes, mapping_list);
    if (!has_checksum(Cursor(fields).take(fields.remaining()), stored.u32())) {
        fields.damaged("have a wrong checksum");
    }
    const unsigned version = fields.u8();
    if (version > 1) throw UnsupportedError("a virtual dataset is of an unknown version");

    std::vector<Mapping> mappings;
    // Names may stand for earlier ones, and would otherwise let a small file fill the memory.
    std::uint64_t name_bytes_left = 64 * metadata.file_bytes();
    const auto name_of = [&](bool is_earlier, std::string SourceName::* part) -> std::string_view {
        if (!is_earlier) return fields.c_text();
        const std::uint64_t earlier = fields.length();
        if (earlier >= mappings.size()) fields.damaged("name a mapping that they lack");
        return (*mappings[earlier].name).*part;
    };
    for (std::uint64_t count = fields.length(); count > 0; --count) {
        const unsigned flags = version > 0 ? fields.u8() : 0;
        const std::string_view file =
            (flags & own_file) != 0 ? "." : name_of((flags & earlier_file) != 0, &SourceName::file);
        const auto dataset = name_of((flags & earlier_dataset) != 0, &SourceName::dataset);
        std::shared_ptr<const SourceName> name = mappings.empty() ? nullptr : mappings.back().name;
        if (!name || name->file != file || name->dataset != dataset) {
            if (file.size() + dataset.size() > name_bytes_left)
                fields.damaged("have endless names");
            name_bytes_left -= file.size() + dataset.size();
            name =
                std::make_shared<SourceName>(SourceName{std::string(file), std::string(dataset)});
        }
        mappings.push_back({std::move(name), Hyperslab::parse(fields), Hyperslab::parse(fields)});
    }
    return mappings;
}

/// "%b" stands for the number of a run, and "%%" for a per cent sign.
std::string with_number(std::string_view name, Index run) {
    std::string text;
    while (!name.empty()) {
        const bool is_code = name.starts_with("%b") || name.starts_with("%%");
        text += name.starts_with("%b") ? std::to_string(run) : std::string(1, name[0]);
        name.remove_prefix(is_code ? 2 : 1);
    }
    return text;
}

Mapping with_number(Mapping mapping, Index run) {
    const auto& [file, dataset] = *mapping.name;
    if (file.find('%') != file.npos || dataset.find('%') != dataset.npos) {
        mapping.name = std::make_shared<SourceName>(
            SourceName{with_number(file, run), with_number(dataset, run)});
    }
    return mapping;
}

/// Appends what an unlimited mapping amounts to, and returns where that ends.
Index add_unlimited(Mapping mapping, std::size_t axis, const VirtualSources& sources,
                    std::vector<Mapping>& mappings) {
    const Runs runs = mapping.target.axes[axis];
    const auto shape_of = [&](const Mapping& each) -> const Extents* {
        const VirtualSource& source = sources.open(*each.name);
        if (!source.table && source.lost.empty()) {
            throw UnsupportedError("a virtual source is stored in a rare way");
        }
        return source.table ? &source.table->shape : nullptr;
    };
    if (*with_number(mapping, 0).name != *with_number(mapping, 1).name) {
        // A source for each run. The first that is missing ends the series.
        const Index length = mapping.target.unlimited_length;
        Index end = 0;
        for (Index run = 0; length > 0 && run < runs.size() / length; ++run) {
            Mapping one = with_number(mapping, run);
            if (shape_of(one) == nullptr) break;
            one.target.axes[axis] = Runs(runs.coordinate(run * length), length);
            end = one.target.axes[axis].end();
            mappings.push_back(std::move(one));
        }
        return end;
    }

    mapping = with_number(std::move(mapping), 0);
    const Extents* shape = shape_of(mapping);
    const std::size_t source_axis = mapping.source.unlimited_axis.value_or(max_ndim);
    Index end = 0;
    // A lost source stays unlimited, so that all cells that it might have filled are lost.
    if (shape != nullptr && source_axis < shape->size()) {
        Runs& source_runs = mapping.source.axes[source_axis];
        source_runs = source_runs.first(source_runs.places_before((*shape)[source_axis]));
        mapping.target.axes[axis] = runs.first(source_runs.size());
        end = mapping.target.axes[axis].end();
    }
    mappings.push_back(std::move(mapping));
    return end;
}

}  // namespace

std::vector<Mapping> read_mappings(const SharedFile& file, const DatasetHeader& dataset,
                                   const VirtualSources& sources, Extents& shape) {
    shape = dataset.shape;
    if (dataset.data == no_address) return {};
    std::vector<Mapping> stored = file.walk([&](Walker& walker) {
        Metadata& metadata = walker.metadata();
        const Collection heap(metadata, dataset.data);
        return parse_mappings(metadata, heap.object(metadata, dataset.heap_object, mapping_list));
    });
    const auto refuse = [&] {
        file.walk([&](Walker& walker) {
            walker.metadata().damaged(dataset.data, mapping_list, "do not fit its shape");
        });
    };

    std::vector<Mapping> mappings;
    mappings.reserve(stored.size());
    Extents needed(shape.size());
    std::vector<bool> is_open_ended(shape.size());
    for (Mapping& mapping : stored) {
        mapping.target.settle(dataset.shape);
        if (mapping.target.size() == 0) continue;
        if (mapping.target.ndim() != shape.size()) refuse();
        const std::optional<std::size_t> open_axis = mapping.target.unlimited_axis;
        Corners bounds = mapping.target.bounds();
        if (open_axis) {
            is_open_ended[*open_axis] = true;
            bounds.hi(*open_axis) =
                add_unlimited(std::move(mapping), *open_axis, sources, mappings);
        } else {
            mappings.push_back(with_number(std::move(mapping), 0));
        }
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            needed[axis] = std::max(needed[axis], bounds.hi(axis));
        }
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (is_open_ended[axis]) shape[axis] = needed[axis];
        if (needed[axis] > shape[axis]) refuse();
    }
    for (Mapping& mapping : mappings) {
        if (const auto axis = std::exchange(mapping.target.unlimited_axis, {})) {
            Runs& runs = mapping.target.axes[*axis];
            runs = runs.first(runs.places_before(shape[*axis]));
        }
    }
    std::erase_if(mappings, [](const Mapping& mapping) { return mapping.target.size() == 0; });
    return mappings;
}

}  // namespace hyperslab::hdf5
