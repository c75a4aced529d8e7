#include "format/hdf5/tables.hpp"

#include "format/hdf5/chunk_index.hpp"
#include "format/hdf5/virtual_table.hpp"
#include "index/lazy_table.hpp"

namespace hyperslab::hdf5 {
namespace {

/// So many are in one node of an index, and listing them costs little more than finding one.
constexpr Index few_chunks = 64;

BlockTable model_of(const SharedFile& file, const DatasetHeader& dataset, const std::string& name) {
    BlockTable model = empty_table(file.storage(), name, dataset.type->stored, dataset.shape,
                                   dataset.fill_value());
    model.padded_edges = !dataset.chunk_shape.empty();
    return model;
}

class ChunkFinder final : public BlockFinder {
   public:
    ChunkFinder(SharedFilePtr file, DatasetHeader dataset, const std::string& name)
        : file_(std::move(file)),
          dataset_(std::move(dataset)),
          model_(model_of(*file_, dataset_, name)),
          filters_(codec_of(dataset_)) {}

    [[nodiscard]] const BlockTable& model() const { return model_; }

    [[nodiscard]] std::shared_ptr<BlockTable> find(const Selection& selection) const override {
        const auto table = std::make_shared<BlockTable>(model_);
        const ChunkIndex index = file_->walk(
            [&](Walker& walker) { return find_chunks(walker.metadata(), dataset_, selection); });
        add_chunks(*table, file_->source().file(), dataset_.chunk_shape, filters_, index);
        return table;
    }

   private:
    SharedFilePtr file_;
    DatasetHeader dataset_;
    BlockTable model_;
    Codec filters_;
};

std::vector<Segment> segments_of(const SharedFile& file, const DatasetHeader& dataset) {
    std::uint64_t left_bytes =
        size_of(dataset.shape, dataset.type->stored.size_bytes).value_or(UINT64_MAX);
    std::vector<Segment> segments;
    for (const auto& [name, offset, size_bytes] : dataset.options.external) {
        const auto path = file.locate(name, SharedFile::Named::external_storage);
        segments.push_back({path ? file.storage()->other_file(*path)
                                 : lost_source<CorruptFileError>(
                                       concat("its external file ", name, " is missing")),
                            offset, std::min(size_bytes, left_bytes)});
        left_bytes -= segments.back().size_bytes;
    }
    return segments;
}

}  // namespace

Codec codec_of(const DatasetHeader& dataset) {
    Codec codec;
    for (const auto& [number, values, name] : dataset.options.filters) {
        codec.push_back(hdf5_filter(number, values, name));
    }
    return codec;
}

TablePtr make_table(const SharedFilePtr& file, const DatasetHeader& dataset,
                    const std::string& name, const VirtualSources* outer) {
    if (dataset.options.is_virtual) return virtual_table(file, dataset, name, outer);
    if (!dataset.chunk_shape.empty()) {
        const auto finder = std::make_shared<const ChunkFinder>(file, dataset, name);
        const TablePtr lazy = lazy_table(finder->model(), finder);
        Index chunks = 1;
        for (std::size_t axis = 0; axis < dataset.shape.size(); ++axis) {
            chunks =
                capped_product(chunks, (dataset.shape[axis] - 1) / dataset.chunk_shape[axis] + 1);
        }
        return chunks <= few_chunks ? whole_table(lazy) : lazy;
    }

    const auto table = std::make_shared<BlockTable>(model_of(*file, dataset, name));
    if (dataset.layout == DatasetHeader::Layout::external) {
        add_external(*table, segments_of(*file, dataset));
    } else if (dataset.data != no_address) {
        add_contiguous(*table, file->source().file(),
                       std::min<Address>(dataset.data, max_extent + 1) + file->superblock().offset);
    }
    return table;
}

TablePtr chunked_table(const SharedFile& file, const DatasetHeader& dataset,
                       const std::string& name, std::span<const std::uint64_t> index) {
    const auto table = std::make_shared<BlockTable>(model_of(file, dataset, name));
    ++file.storage()->counters().tables_built;
    add_chunks(*table, file.source().file(), dataset.chunk_shape, codec_of(dataset), index);
    return table;
}

}  // namespace hyperslab::hdf5
