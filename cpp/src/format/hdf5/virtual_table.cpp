#include "format/hdf5/virtual_table.hpp"

#include "format/hdf5/mapped_blocks.hpp"
#include "index/lazy_table.hpp"
#include "system/threads.hpp"

namespace hyperslab::hdf5 {
namespace {

/// Each run of a strided mapping is a block. Beyond this many in all, a mapping counts as the one
/// box around it.
constexpr Index max_runs = Index{1} << 20;

class VirtualFinder final : public BlockFinder {
   public:
    VirtualFinder(const SharedFilePtr& file, const DatasetHeader& dataset, const std::string& name,
                  const VirtualSources* outer)
        : sources_(file, dataset.address, name, outer),
          mappings_(read_mappings(*file, dataset, sources_, shape_)),
          model_(empty_table(file->storage(), name, dataset.type->stored, shape_,
                             dataset.fill_value())),
          type_(dataset.type),
          bounds_(shape_.size()) {
        Index runs_left = max_runs;
        bounds_.reserve(mappings_.size());
        for (const Mapping& mapping : mappings_) {
            bounds_.push_back(mapping.target.bounds().view());
            Index runs = 1;
            for (const Runs& axis : mapping.target.axes)
                runs = capped_product(runs, axis.run_count());
            is_rough_.push_back(runs > 1 && runs > runs_left);
            if (runs > 1 && !is_rough_.back()) runs_left -= runs;
        }
    }

    [[nodiscard]] const BlockTable& model() const { return model_; }

    [[nodiscard]] std::shared_ptr<BlockTable> find(const Selection& selection) const override {
        const auto table = std::make_shared<BlockTable>(model_);
        MappedBlocks blocks(*table, *type_, selection, kept_);
        for (const std::uint32_t number : index_.find(bounds_, selection, shape_)) {
            poll_interrupt();
            const Mapping& mapping = mappings_[number];
            blocks.add(number, mapping, sources_.open(*mapping.name), is_rough_[number]);
        }
        return table;
    }

   private:
    VirtualSources sources_;
    Extents shape_;
    std::vector<Mapping> mappings_;
    BlockTable model_;
    StoredTypePtr type_;
    BoxList bounds_;
    std::vector<bool> is_rough_;
    LazyBoxIndex index_;
    mutable KeptSources kept_;
};

}  // namespace

TablePtr virtual_table(const SharedFilePtr& file, const DatasetHeader& dataset,
                       const std::string& name, const VirtualSources* outer) {
    const auto finder = std::make_shared<const VirtualFinder>(file, dataset, name, outer);
    return lazy_table(finder->model(), finder);
}

}  // namespace hyperslab::hdf5
