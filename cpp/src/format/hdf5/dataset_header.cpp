#include "format/hdf5/dataset_header.hpp"

#include "format/hdf5/local_heap.hpp"

namespace hyperslab::hdf5 {
namespace {

void parse_old_fill_value(Fields fields, DatasetHeader& dataset) {
    const auto size_bytes = fields.read<std::int32_t>();
    if (size_bytes <= 0) return;
    if (std::cmp_not_equal(size_bytes, dataset.type->stored.size_bytes)) {
        fields.damaged("differs in size from the cells");
    }
    const BytesView value = fields.take(size_bytes);
    dataset.options.fill_value.assign(value.begin(), value.end());
    dataset.is_filled = true;
}

void parse_fill_value(Fields fields, DatasetHeader& dataset) {
    constexpr unsigned never = 1;
    unsigned when = 0;
    bool is_defined = false;
    if (fields.version(1, 3) < 3) {
        fields.skip(1);  // when space is allocated
        when = fields.u8();
        is_defined = fields.u8() != 0;
    } else {
        const unsigned flags = fields.u8();
        when = flags >> 2 & 3;
        is_defined = (flags & 32) != 0;
    }
    if (is_defined) parse_old_fill_value(fields, dataset);
    if (when == never) dataset.is_filled = false;
}

void parse_filters(Fields fields, DatasetHeader& dataset) {
    constexpr unsigned max_filters = 32;
    constexpr unsigned first_named_filter = 256;
    const bool is_early = fields.version(1, 2) == 1;
    const unsigned count = fields.u8();
    if (count > max_filters) fields.damaged("has too many filters");
    if (is_early) fields.skip(6);
    for (unsigned i = 0; i < count; ++i) {
        StorageOptions::Filter& filter = dataset.options.filters.emplace_back();
        filter.number = fields.u16();
        const unsigned name_bytes =
            is_early || filter.number >= first_named_filter ? fields.u16() : 0;
        fields.skip(2);  // flags
        const std::size_t value_count = fields.u16();
        filter.name = until_zero(fields.text(name_bytes));
        Fields values =
            fields.part(4 * (value_count + (is_early ? value_count % 2 : 0)), fields.what());
        while (filter.values.size() < value_count) filter.values.push_back(values.u32());
    }
}

void parse_external_files(Metadata& metadata, Fields fields, DatasetHeader& dataset) {
    fields.version(1, 1);
    fields.skip(5);  // the number of slots, used or not
    const unsigned count = fields.u16();
    const LocalHeap names(metadata, fields.address());
    Allowance allowance(metadata);
    for (unsigned i = 0; i < count; ++i) {
        const std::string name(names.text(fields.length()));
        allowance.spend(0, name.size(), fields.what());
        dataset.options.external.push_back(
            {name, fields.length(), fields.number_or_none(metadata.length_bytes())});
    }
    if (count > 0) dataset.layout = DatasetHeader::Layout::external;
}

class LayoutParser {
   public:
    LayoutParser(Fields fields, Address address, DatasetHeader& dataset)
        : fields_(fields), address_(address), dataset_(dataset) {}

    void parse() {
        enum : std::uint8_t { compact, contiguous, chunked, virtual_cells };
        const unsigned version = fields_.u8();
        if (version > 5) throw UnsupportedError("a dataset's layout is of an unknown version");
        const bool is_early = version < 3;
        const std::size_t early_axes = is_early ? fields_.u8() : 0;
        const unsigned kind = fields_.u8();
        if (version == 0 || kind > (version < 4 ? chunked : virtual_cells)) {
            fields_.damaged("is of no known kind");
        }
        if (is_early) fields_.skip(5);
        if (kind == compact) {
            fields_.skip(4 * early_axes);
            const std::uint64_t size_bytes = is_early ? fields_.u32() : fields_.u16();
            dataset_.data = address_ + fields_.position();
            fields_.skip(size_bytes);
            require_room(size_bytes);
        } else if (kind == contiguous) {
            dataset_.data = fields_.address();
            if (!is_early && dataset_.data != no_address) require_room(fields_.length());
        } else if (kind == virtual_cells) {
            dataset_.layout = DatasetHeader::Layout::virtual_cells;
            dataset_.options.is_virtual = true;
            dataset_.data = fields_.address();
            dataset_.heap_object = fields_.u32();
        } else if (version <= 3) {
            const std::size_t axes = is_early ? early_axes : fields_.u8();
            dataset_.layout = DatasetHeader::Layout::btree1;
            dataset_.data = fields_.address();
            parse_chunk_shape(axes, 4);
        } else {
            parse_new_index();
        }
    }

   private:
    void require_room(std::uint64_t stored_bytes) const {
        const auto size_bytes = size_of(dataset_.shape, dataset_.type->stored.size_bytes);
        if (!size_bytes || *size_bytes > stored_bytes)
            fields_.damaged("is too small for the cells");
    }

    void parse_chunk_shape(std::size_t axes, std::size_t extent_bytes) {
        // The cell's size counts as one more axis.
        if (dataset_.shape.empty() || axes != dataset_.shape.size() + 1) {
            fields_.damaged("has chunks without the dataset's axes");
        }
        dataset_.chunk_shape.resize(axes - 1);
        for (Index& extent : dataset_.chunk_shape) {
            extent = static_cast<Index>(fields_.number(extent_bytes));
            if (extent <= 0) fields_.damaged("has chunks of an impossible shape");
        }
        const std::size_t cell_bytes = dataset_.type->stored.size_bytes;
        if (fields_.number(extent_bytes) != cell_bytes && !dataset_.type->varies) {
            fields_.damaged("has chunks whose cells are not of the dataset's size");
        }
        dataset_.chunk_bytes = size_of(dataset_.chunk_shape, cell_bytes).value_or(UINT64_MAX);
        if (dataset_.chunk_bytes > max_extent) fields_.damaged("has chunks of an impossible size");
        dataset_.stored_bytes = dataset_.chunk_bytes;
    }

    void parse_new_index() {
        using enum DatasetHeader::Layout;
        // With the size of the parameters, which each index repeats in its own header.
        constexpr std::pair<DatasetHeader::Layout, std::size_t> kinds[] = {
            {single_chunk, 0}, {implicit, 0}, {fixed_array, 1}, {extensible_array, 5}, {btree2, 6}};
        const unsigned flags = fields_.u8();
        dataset_.has_plain_edges = (flags & 1) != 0;
        const std::size_t axes = fields_.u8();
        parse_chunk_shape(axes, fields_.u8());
        const std::size_t kind = fields_.u8();
        if (kind == 0 || kind > std::size(kinds)) fields_.damaged("has no known kind of index");
        dataset_.layout = kinds[kind - 1].first;
        fields_.skip(kinds[kind - 1].second);
        if (dataset_.layout == single_chunk && (flags & 2) != 0) {
            dataset_.stored_bytes = fields_.length();
            dataset_.filter_mask = fields_.u32();
        }
        dataset_.data = fields_.address();
    }

    Fields fields_;
    Address address_;
    DatasetHeader& dataset_;
};

}  // namespace

std::optional<DatasetHeader> read_dataset(Metadata& metadata, Datatypes& types,
                                          const ObjectHeader& header) {
    const Message* layout = header.find(Message::layout);
    if (layout == nullptr && header.find(Message::dataspace) == nullptr) return std::nullopt;
    std::optional<DatasetHeader> result(std::in_place);
    DatasetHeader& dataset = *result;
    dataset.address = header.address();
    const auto parse = [&](Message::Type type, std::string_view what, const auto& parser) {
        const Message* message = header.find(type);
        if (message != nullptr) header.parse(metadata, *message, what, parser);
        return message != nullptr;
    };
    const auto into_dataset = [&](void (*parser)(Fields, DatasetHeader&)) {
        return [&dataset, parser](Fields fields) { parser(fields, dataset); };
    };
    const auto take_space = [&](Fields fields) {
        Dataspace space = parse_dataspace(fields);
        dataset.is_null = !space.shape;
        dataset.shape = space.shape ? std::move(*space.shape) : Extents{0};
        dataset.options.limits = std::move(space.limits);
    };
    const auto take_type = [&](Fields fields) { dataset.type = types.parse(fields); };
    if (layout == nullptr || !parse(Message::dataspace, "a dataspace", take_space) ||
        !parse(Message::datatype, "a datatype", take_type)) {
        metadata.damaged(header.address(), "a dataset's header", "lacks its shape, type or layout");
    }
    if (!parse(Message::fill_value, "a fill value", into_dataset(parse_fill_value))) {
        parse(Message::old_fill_value, "a fill value", into_dataset(parse_old_fill_value));
    }
    parse(Message::filter_pipeline, "a list of filters", into_dataset(parse_filters));
    LayoutParser(header.body(metadata, *layout, "a dataset's layout"), layout->address, dataset)
        .parse();
    // Its sources may make it smaller than its limits.
    if (dataset.options.is_virtual && dataset.options.limits.empty()) {
        dataset.options.limits.assign(dataset.shape.begin(), dataset.shape.end());
    }
    if (dataset.layout == DatasetHeader::Layout::contiguous && dataset.data == no_address) {
        parse(Message::external_files, "a list of external files",
              [&](Fields fields) { parse_external_files(metadata, fields, dataset); });
    }
    return result;
}

}  // namespace hyperslab::hdf5
